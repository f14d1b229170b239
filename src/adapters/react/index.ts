// `waggle-harness/react`: the AI SDK's `useChat`, on a conversation that stays equal to the hub's. It runs in browsers.

export { useWaggleChat, type WaggleChat, type WaggleChatOptions } from "./use-waggle-chat.js";
