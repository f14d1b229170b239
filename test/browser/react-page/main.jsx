// A page that hands the hook to the test: `show(options)` renders it, and `chat` is what it gave last.

import { memo, StrictMode, useEffect } from "react";
import { createRoot } from "react-dom/client";
import { createClient } from "waggle-harness/client";
import { useWaggleChat } from "waggle-harness/react";

Object.assign(window, { draws: {}, heard: [], mounts: 0 });

const Message = memo(({ message }) => {
  window.draws[message.id] = (window.draws[message.id] ?? 0) + 1;
  return <p>{message.parts.map((part) => part.text ?? (part.state ? `[${part.state}]` : "")).join("")}</p>;
});

function Chat(options) {
  const chat = useWaggleChat({
    ...options,
    onToolCall: ({ toolCall }) => window.heard.push(`call ${toolCall.toolName}`),
    onData: ({ type }) => window.heard.push(type),
    onFinish: ({ finishReason, isAbort }) => window.heard.push(isAbort ? "aborted" : `finish ${finishReason}`),
    onError: ({ message }) => window.heard.push(`error ${message}`),
  });
  useEffect(() => {
    window.chat = chat;
  });
  useEffect(() => {
    window.mounts++;
  }, []);
  return chat.messages.map((message) => <Message key={message.id} message={message} />);
}

const root = createRoot(document.querySelector("main"));
let client;
window.show = ({ hubUrl, ...options }) => {
  client ??= createClient({ hubUrl, getToken: window.getToken });
  root.render(<StrictMode>{options.id && <Chat client={client} {...options} />}</StrictMode>);
};
