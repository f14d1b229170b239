export type { SocketClose } from "../../protocol/socket-close.js";
export {
  type TerminalAgentAuthFrame,
  type TerminalControl,
  type TerminalSize,
  terminalAgentAuthSigningMessage,
} from "../../protocol/terminal.js";
export { createTerminalAgentAuth, type TerminalAuthLease, terminalAgentWebSocketUrl } from "./agent-auth.js";
export { TerminalBridgeClient, type TerminalBridgeClientOptions, type TerminalSocket } from "./bridge-client.js";
export { childEnvironment } from "./child-environment.js";
export type { CommandResult } from "./command.js";
export {
  type SharedTerminal,
  type ShareTerminalOptions,
  shareTerminal,
  type TerminalOptions,
} from "./share-terminal.js";
