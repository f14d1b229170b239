export type { TerminalMode, TerminalSize, TerminalStatus } from "../../protocol/terminal.js";
export { type LimitedTerminal, limitTerminal } from "../../screen/costs.js";
export { setTerminalWidths } from "../../screen/widths.js";
export type { OpenTerminalOptions, TerminalSession, TerminalState } from "./session.js";
