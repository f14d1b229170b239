// The frames of a shared terminal: between an agent and the bridge, and between the bridge and a viewer.

/** A terminal's size in characters. */
export interface TerminalSize {
  cols: number;
  rows: number;
}

/** The size of a terminal that nobody has sized. */
export const DEFAULT_TERMINAL_SIZE: TerminalSize = { cols: 80, rows: 24 };

/** The most columns times rows. Clearing a screen takes a time that grows with them. */
export const TERMINAL_MAX_CELLS = 250_000;

/** Every fresh screen starts with this, the sequence that resets a terminal. */
export const TERMINAL_RESET = "\x1bc";

/** A reader confirms what it has taken in each time that this many bytes have gone unconfirmed. */
export const TERMINAL_ACK_BYTES = 64 * 1024;

/** A writer holds its output back while this many bytes are unconfirmed. */
export const TERMINAL_WINDOW_BYTES = 1024 * 1024;

/** How often the bridge sends a viewer `ping`. A browser cannot see the pings of WebSocket itself. */
export const TERMINAL_PING_MS = 2500;

/** The bridge answers keys with some frame at once, so a socket that stays silent this long after keys is dead. */
export const TERMINAL_KEYS_TIMEOUT_MS = 5000;

/** The bridge cuts output into frames of at most this size, so that a viewer on a slow link keeps hearing from it. */
export const TERMINAL_PIECE_BYTES = 32 * 1024;

/** The first frame on an agent's socket. */
export interface TerminalAgentAuthFrame {
  type: "agent_auth";
  instance_id: string;
  service: "terminal";
  public_key: string;
  /** Unix seconds. */
  timestamp: number;
  nonce: string;
  signature: string;
  runtimeLeaseCredential: string;
  handlerIdentity: string;
  runtimeEpoch: string;
  leaseId: string;
  /** The additions that the agent speaks. `auth_ok` repeats those that the bridge speaks too. */
  features?: string[];
  /** Set by a host, which has a terminal for each conversation. */
  conversationId?: string;
}

/** The text that an `agent_auth` frame's signature covers. It leaves out `instance_id`. */
export function terminalAgentAuthSigningMessage(input: {
  publicKey: string;
  timestamp: number;
  nonce: string;
  runtimeLeaseCredential: string;
  handlerIdentity: string;
  runtimeEpoch: string;
  leaseId: string;
}): string {
  const { publicKey, timestamp, nonce, runtimeLeaseCredential, handlerIdentity, runtimeEpoch, leaseId } = input;
  const fields = [publicKey, timestamp, nonce, runtimeLeaseCredential, handlerIdentity, runtimeEpoch, leaseId];
  return ["terminal", ...fields].join("|");
}

/** The addition under which binary frames, in both directions, are `TerminalControl` as JSON. */
export const TERMINAL_CONTROL_FEATURE = "control";

/**
 * The bridge asks with `resize`, and the agent answers with the same frame at the point of its output from which the
 * size holds. With `ack` the bridge says how many bytes of output it has read from this socket.
 */
export type TerminalControl = ({ type: "resize" } & TerminalSize) | { type: "ack"; bytes: number };

/** Whether a viewer only watches, or may also type and resize. */
export type TerminalMode = "watch" | "control";

/** What every viewer knows of a terminal. */
export interface TerminalStatus extends TerminalSize {
  /** Whether the agent is connected. */
  online: boolean;
  /** The user whose keys reach the terminal, if any. */
  controller: string | null;
  /** Whether this very viewer is the controller. */
  controlling: boolean;
  /** With this, a later socket or session gets this viewer's control back, unless someone else has taken it since. */
  resumeToken?: string;
}

/** The text frames from the bridge to a viewer. After `screen`, the next `bytes` of output draw everything anew. */
export type TerminalNotice =
  ({ type: "status" } & TerminalStatus) | { type: "screen"; bytes: number } | { type: "ping" };

/** The text frames from a viewer to the bridge. `ack` counts the bytes of all binary frames that it has shown. */
export type TerminalRequest = TerminalControl | { type: "take" } | { type: "release" } | { type: "refresh" };

/** Why the bridge closes a socket. After the codes from 4400 to 4499 a viewer should not come back by itself. */
export const TERMINAL_CLOSE = {
  /** The token behind the ticket has expired. */
  expired: 4001,
  /** The agent has opened a newer socket. */
  replaced: 4002,
  /** The socket has far too much unread data. */
  slow: 4003,
  /** The hub cannot check a credential just now. */
  unavailable: 4004,
  badFrame: 4400,
  /** A bad signature, nonce, ticket or lease, or one that has been revoked. */
  refused: 4401,
  authTimeout: 4408,
} as const;
