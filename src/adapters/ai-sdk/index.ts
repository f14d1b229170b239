// `waggle-harness/ai-sdk`: the AI SDK's streams on the agent's side, and its chat UI on the app's. It runs in browsers.

export { createChatTransport, type WaggleChatTransport } from "./chat-transport.js";
export { markRetries } from "./mark-retries.js";
export { type ModelMessagesOptions, modelMessages } from "./model-messages.js";
export { type PipeOptions, type PipeTarget, pipeToReply } from "./pipe-to-reply.js";
export { callStored } from "./stored-calls.js";
export { type StreamOptions, streamToReply } from "./stream-to-reply.js";
export type { ReplyMetadata } from "./ui-chunks.js";
