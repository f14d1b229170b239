import type { TerminalMode, TerminalSize, TerminalStatus } from "../../protocol/terminal.js";

/** Which terminal to open, and where its output goes. */
export interface OpenTerminalOptions {
  agentId: string;
  /** For a host, which has a terminal for each conversation, in its folder or worktree. */
  conversationId?: string;
  /** `control` needs the scope `terminal:control`; `watch` needs that or `terminal:watch`. */
  mode: TerminalMode;
  /** With `false`, control mode waits until nobody else is in control. Default: `true`. */
  takeOver?: boolean;
  /** The last `state.resumeToken` of an earlier session, such as before a reload. It makes `takeOver` default to `false`. */
  resumeToken?: string;
  /** The size that the terminal gets while this viewer controls it. */
  size?: TerminalSize;
  /**
   * Takes bytes for a terminal emulator. With `isScreen` they reset it and draw everything anew. If it answers a
   * promise, the hub sends no faster than those resolve.
   */
  onOutput(bytes: Uint8Array, about: { isScreen: boolean }): unknown;
  /** Hears each change of state, in order with the output. */
  onState?(state: TerminalState): void;
  /** Hears that keys were not sent, for want of control or of a connection, or that the connection broke under them. */
  onKeysLost?(): void;
  /** Gives up opening, or closes the session once it is open. */
  signal?: AbortSignal;
}

/** How a viewer is connected, and what it knows of the terminal. */
export interface TerminalState extends TerminalStatus {
  status: "connected" | "reconnecting" | "closed";
  /** Why it is closed, unless `close` did it. */
  error?: Error;
}

/** One viewer's place at an agent's terminal. It reconnects by itself. */
export interface TerminalSession {
  readonly state: TerminalState;
  /** Types. Keys count only while this viewer is in control, and are never kept for later: see `onKeysLost`. */
  write(keys: string | Uint8Array): void;
  /** Sets the size that the terminal has while this viewer controls it. */
  resize(size: TerminalSize): void;
  /** Takes control from whoever has it. Throws in watch mode. */
  takeControl(): void;
  /** Gives control back to the viewer that had it before, if any. */
  releaseControl(): void;
  /** Asks for a fresh screen. */
  refresh(): void;
  /** Leaves. The terminal goes on running. */
  close(): void;
}
