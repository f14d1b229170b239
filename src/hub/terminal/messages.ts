// The messages between a terminal's `Host`, on the node of the agent's socket, and each `ViewerSocket`, on any node.
// The bus may lose any of them. So a host numbers what it sends, and a viewer socket always reports its whole state.

import type { TerminalSize, TerminalStatus } from "../../protocol/terminal.js";
import type { Bus, Topic } from "../bus/bus.js";

/** Names one host. Of two hosts for one agent, the one with the later start, and then the later epoch, stays. */
export interface HostName {
  id: string;
  node: string;
  epoch: number;
  startedAt: number;
}

/** How often a host announces itself. */
export const HEARTBEAT_MS = 2000;

/** A host forgets a viewer socket, and a viewer socket its host, after this many heartbeats without a message. */
export const MISSED_HEARTBEATS = 4;

/** From a host to every viewer socket, and to any other host. Viewer sockets answer `open` with a report. */
export interface Announcement {
  type: "open" | "closed";
  host: HostName;
}

/** How a viewer joins a host: taking control, taking it if nobody has it, in its earlier place, or only to watch. */
export type ControlWish = "take" | "take-if-free" | "resume" | "none";

/** Everything that a host needs to know of a viewer socket. */
export interface Report {
  type: "report";
  viewerId: string;
  node: string;
  userId: string;
  /** Grows each time that the viewer socket needs a new stream. */
  request: number;
  /** The stream that the viewer socket is following, if it has one. */
  stream?: string;
  /** Bytes of that stream that the viewer has taken in. Negative while it has older bytes to get through. */
  consumed: number;
  /** How many `keys` messages the viewer socket has sent. */
  typed: number;
  wish: ControlWish;
  resumeToken?: string;
  /** Grows each time that the viewer asks for control. */
  takes: number;
  size?: TerminalSize;
}

export type ViewerMessage =
  | Report
  | { type: "keys"; viewerId: string; typed: number; text: string }
  | { type: "leave"; viewerId: string }
  /** Asks the host, if there is one, to announce itself. */
  | { type: "probe" };

export type StreamContent =
  | { type: "status"; status: TerminalStatus }
  | { type: "screen" | "output"; bytes: Uint8Array }
  /** Has no content. Its number shows whether the message before it was lost. */
  | { type: "mark" };

/** A stream is a run of messages to one viewer socket, numbered from 0, in which a screen comes before any output. */
export interface StreamMessage {
  stream: string;
  /** The viewer socket's `request` that the stream answers. */
  request: number;
  number: number;
  content: StreamContent;
}

/** An agent has one terminal, but `waggle host` has one for each conversation. */
export const terminalIdOf = ({ agentId, conversationId }: { agentId: string; conversationId?: string }): string =>
  conversationId ? `${agentId}:${conversationId}` : agentId;

export const announcementTopic = (terminalId: string): Topic<Announcement> => ({ name: `terminal:${terminalId}` });
export const hostTopic = (terminalId: string): Topic<ViewerMessage> => ({ name: `terminal-host:${terminalId}` });
export const viewerTopic = (viewerId: string): Topic<StreamMessage> => ({ name: `terminal-viewer:${viewerId}` });

/** The hub's bus, with a name for this node. */
export class TerminalBus {
  readonly node = crypto.randomUUID();

  constructor(readonly shared: Bus) {}

  /** Publishes, but delivers a message for this node without using the network. */
  send<Message>(node: string | undefined, topic: Topic<Message>, message: Message): void {
    if (node === this.node) this.shared.receive(topic.name, message);
    else this.shared.publish(topic, message);
  }
}
