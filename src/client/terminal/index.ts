export type { TerminalMode, TerminalSize, TerminalStatus } from "../../protocol/terminal.js";
export type { OpenTerminalOptions, TerminalSession, TerminalState } from "./session.js";
