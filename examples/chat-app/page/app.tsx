import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { post, type Session } from "./backend.js";
import { Chat } from "./chat.js";

function onHashChange(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

/** The user's conversations, and the one that the address names or else the newest. */
export function App({ name, client, agentId }: Session) {
  const list = useMemo(() => client.watchConversations(agentId), [client, agentId]);
  const { conversations, status, error } = useSyncExternalStore(list.subscribe, list.getSnapshot);
  const id = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const newest = conversations[0]?.id;
  useEffect(() => {
    if (!id && newest) location.replace(`#${newest}`);
  }, [id, newest]);
  const [problem, setProblem] = useState<Error>();

  function open(id: string) {
    setProblem(undefined);
    location.hash = id;
  }
  const startChat = () => client.createConversation(agentId).then(({ id }) => open(id), setProblem);
  const signOut = () => post("sign-out").then(() => location.replace("/"), setProblem);

  return (
    <>
      <header>
        <select aria-label="Conversation" value={id} onChange={({ target }) => open(target.value)}>
          {conversations.map(({ id, title }) => (
            <option key={id} value={id}>
              {title || "Empty chat"}
            </option>
          ))}
        </select>
        <button type="button" onClick={startChat}>
          New chat
        </button>
        <button type="button" onClick={signOut} title={`Signed in as ${name}`}>
          Sign out
        </button>
      </header>
      {(problem ?? error) && <p role="alert">{(problem ?? error)?.message}</p>}
      {id && <Chat key={id} client={client} id={id} />}
      {!id && !newest && status === "ready" && <p className="hint">Welcome, {name}. Press "New chat" to begin.</p>}
    </>
  );
}
