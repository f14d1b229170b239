import { type SubmitEvent, useState } from "react";
import type { Client } from "waggle-harness/client";
import { useWaggleChat } from "waggle-harness/react";
import { Message, type ShopMessage } from "./message.js";

/** A request's `body` reaches the agent as `prompt.context`. */
const options = { body: { locale: navigator.language } };

const SUGGESTIONS = ["Show my orders", "Cancel ORD-7731", "Change the delivery day", "What is my time zone?"];

export function Chat({ client, id }: { client: Client; id: string }) {
  const [text, setText] = useState("");
  const chat = useWaggleChat<ShopMessage>({
    client,
    id,
    onToolCall({ toolCall: { toolName, toolCallId } }): void {
      if (toolName !== "getTimeZone") return;
      const output = Intl.DateTimeFormat().resolvedOptions().timeZone;
      void chat.addToolOutput({ tool: toolName, toolCallId, output });
    },
  });
  const { messages, status, error, isLoading, sendMessage, regenerate, addToolOutput, addToolApprovalResponse } = chat;
  // These stay the same from one render to the next, so a chunk redraws only its own message.
  const actions = { sendMessage, regenerate, addToolOutput, addToolApprovalResponse, options };
  const isBusy = status === "submitted" || status === "streaming";

  function submit(event: SubmitEvent) {
    event.preventDefault();
    void sendMessage({ text }, options);
    setText("");
  }

  return (
    <>
      <main>
        <div role="log" aria-busy={isBusy || isLoading}>
          {chat.hasOlder && (
            <button type="button" onClick={chat.loadOlder}>
              Show older messages
            </button>
          )}
          {messages.map((message) => (
            <Message key={message.id} message={message} {...actions} />
          ))}
          {messages.length === 0 && !isLoading && !error && (
            <div className="row">
              {SUGGESTIONS.map((text) => (
                <button key={text} type="button" onClick={() => sendMessage({ text }, options)}>
                  {text}
                </button>
              ))}
            </div>
          )}
        </div>
      </main>
      {error && <p role="alert">{error.message}</p>}
      {chat.connection === "disconnected" && <p role="status">Reconnecting…</p>}
      <form className="composer" onSubmit={submit}>
        <input aria-label="Message" placeholder="Message" value={text} onChange={(e) => setText(e.target.value)} />
        {isBusy && (
          <button type="button" onClick={chat.stop}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={!text.trim()}>
          Send
        </button>
      </form>
    </>
  );
}
