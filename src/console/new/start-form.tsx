import { ChevronDown, LoaderCircle } from "lucide-react";
import { type ReactNode, useCallback, useMemo, useRef, useState } from "react";
import { type Agent, type Client, type Host, newIdempotencyKey, withChoices } from "../../client/index.js";
import { keepDraft, readDraft } from "../chat/draft.js";
import type { Outbox } from "../chat/outbox.js";
import { SettingsBar } from "../chat/settings-bar.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { conversationPath, navigate } from "../shell/route.js";
import { AnswerState } from "./answer-state.js";
import { FolderLabel, FolderPicker } from "./folder-picker.js";
import { keepLastChoice, readLastChoice } from "./last-choice.js";
import { useAnswer } from "./use-answer.js";

const AgentSessions = lazyDialog(() => import("../dialogs/agent-sessions.js"));

interface StartFormProps {
  client: Client;
  outbox: Outbox;
  machine: Agent;
  host: Host;
}

/** Folder, agent, worktree and settings, each filled in with the likeliest choice, and a first prompt. */
export function StartForm({ client, outbox, machine, host }: StartFormProps): ReactNode {
  const { id } = machine;
  const [last] = useState(() => readLastChoice(id));
  const likeliest = host.recent[0] ?? host.repositories[0] ?? host.roots[0];
  const [folder, setFolder] = useState(last.folder ?? likeliest?.path ?? "");
  const [pickedAgent, setPickedAgent] = useState<string>();
  const [pickedWorktree, setPickedWorktree] = useState<boolean>();
  const [picked, setPicked] = useState(new Map(last.settings));
  const [message, setMessage] = useState(() => readDraft(id));
  const [dialog, setDialog] = useState<"folder" | "sessions">();
  const closeDialog = (): void => setDialog(undefined);
  const form = useRef<HTMLFieldSetElement>(null);
  const { run, isBusy, problem } = useAction();

  const usedThere = folder === last.folder ? last.agent : host.recent.find(({ path }) => path === folder)?.agent;
  const agent = [pickedAgent, usedThere, last.agent, ...host.agents].find((name) => host.agents.includes(name ?? ""));
  const listing = useAnswer(
    useCallback((signal: AbortSignal) => client.listFolders(id, folder, { signal }), [client, id, folder]),
  );
  const offer = useAnswer(
    useCallback((signal: AbortSignal) => client.getHostOffer(id, agent, { signal }), [client, id, agent]),
  );
  const worktreeProblem = listing.value?.worktreeProblem;
  const worktree = !worktreeProblem && (pickedWorktree ?? listing.value?.worktreeByDefault ?? false);

  const values = picked.get(agent ?? "") ?? {};
  const settings = withChoices(offer.value?.settings ?? [], values);
  // What was not touched is left to the project's own defaults, but the mode must be the one that is shown.
  const sent = settings.filter(({ id, kind, value }) => kind === "mode" || values[id] === value);
  // Another conversation may have begun in the folder since this page asked, and then the hub makes a worktree.
  const isLeftToHub = !worktree && pickedWorktree === undefined;
  const request = {
    workspace: { folder, agent, worktree: isLeftToHub ? undefined : worktree },
    settings: offer.value ? Object.fromEntries(sent.map(({ id, value }) => [id, value])) : values,
  };
  // Trying again after a lost answer must not make a second worktree.
  const requestText = JSON.stringify(request);
  const idempotencyKey = useMemo(() => requestText && newIdempotencyKey(), [requestText]);

  // A project may have set a mode that does not ask, so no prompt goes before a mode has been shown.
  const awaitsSettings = message.trim() !== "" && !offer.value;

  async function start(): Promise<void> {
    const conversation = await client.createConversation(id, { ...request, idempotencyKey });
    if (message.trim()) void outbox.add({ conversationId: conversation.id }, { text: message });
    keepDraft(id, "");
    // Acting without approval is agreed to for one conversation at a time.
    const kept = sent.filter(
      ({ id, value, options }) => id in values && !options.find((option) => option.value === value)?.skipsApprovals,
    );
    const remembered = new Map(last.settings);
    if (agent && offer.value) remembered.set(agent, Object.fromEntries(kept.map(({ id, value }) => [id, value])));
    keepLastChoice(id, { folder, agent, settings: [...remembered] });
    // Unless the person has gone elsewhere meanwhile.
    if (form.current) navigate(conversationPath(conversation.id));
  }

  return (
    <fieldset ref={form} disabled={isBusy}>
      <div>
        <label htmlFor="new-folder">Folder</label>
        <button
          id="new-folder"
          type="button"
          className="field row"
          aria-describedby="new-folder-path"
          onClick={() => setDialog("folder")}
        >
          <span id="new-folder-path" className="row grow">
            <FolderLabel path={folder} repository={listing.value?.repository ?? false} />
          </span>
          <ChevronDown />
        </button>
        {listing.problem && <AnswerState answer={listing} waiting="" />}
      </div>
      <div>
        <label htmlFor="new-agent">Agent</label>
        <select id="new-agent" className="field" value={agent} onChange={({ target }) => setPickedAgent(target.value)}>
          {host.agents.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <ChevronDown />
        <div className="new-settings">
          <AnswerState answer={offer} waiting={`Asking ${agent ?? "the agent"} for its settings…`} />
          <SettingsBar
            agentName={agent ?? ""}
            settings={settings}
            onChoose={async (chosen) => setPicked(new Map(picked).set(agent ?? "", { ...values, ...chosen }))}
          />
        </div>
      </div>
      <label className="new-worktree">
        <input
          type="checkbox"
          checked={worktree}
          disabled={!listing.value || worktreeProblem !== undefined}
          onChange={({ target }) => setPickedWorktree(target.checked)}
        />
        Own worktree and branch
        <small className="muted">
          {worktreeProblem ??
            `${listing.value?.worktreeByDefault ? "Another conversation is at work in this repository. " : ""}${
              worktree
                ? "The worktree starts from the last commit, without uncommitted or ignored files."
                : "Without one, the agent edits the folder itself."
            }`}
        </small>
      </label>
      <div>
        <label htmlFor="new-message">First prompt</label>
        <textarea
          id="new-message"
          className="field"
          dir="auto"
          rows={3}
          placeholder="Optional"
          value={message}
          onChange={({ target }) => {
            setMessage(target.value);
            keepDraft(id, target.value);
          }}
        />
      </div>
      <Problem text={problem} />
      <Button tone="primary" disabled={!listing.value || !agent || awaitsSettings} onClick={() => run(start)}>
        {isBusy && <LoaderCircle className="spin" />} {isBusy ? `Starting ${agent}…` : "Start"}
      </Button>
      {machine.capabilities.includes("sessions/list") && (
        <Button tone="quiet" disabled={!listing.value || !agent} onClick={() => setDialog("sessions")}>
          Continue a session…
        </Button>
      )}
      {dialog === "sessions" && (
        <AgentSessions client={client} agent={machine} place={{ folder, agent }} onClose={closeDialog} />
      )}
      {dialog === "folder" && (
        <FolderPicker
          client={client}
          hostId={id}
          host={host}
          onChoose={(path) => {
            setFolder(path);
            setPickedWorktree(undefined);
            closeDialog();
          }}
          onClose={closeDialog}
        />
      )}
    </fieldset>
  );
}
