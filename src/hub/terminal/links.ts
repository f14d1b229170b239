// What passes between a terminal's host, on the node of the agent's socket, and its viewers' seats, on any node.
// The bus may lose any of it. So a host numbers what it sends, and a seat always reports its whole state.

import type { TerminalSize, TerminalStatus } from "../../protocol/terminal.js";
import type { Bus, Topic } from "../bus/bus.js";

/** Names one host. Of two hosts for one agent, the one with the later epoch, and then the later start, stays. */
export interface HostName {
  id: string;
  node: string;
  epoch: number;
  startedAt: number;
}

/** How often a host calls the roll. */
export const ROLL_CALL_MS = 2000;

/** A host forgets a seat, and a seat its host, after this many roll calls' time without a word. */
export const MISSED_ROLL_CALLS = 4;

/** From a host to every seat, and to any other host. Seats answer `open` with a report. */
export interface Announcement {
  type: "open" | "closed";
  host: HostName;
}

/** Whether a viewer wants control even from someone else, only while nobody has it, or not at all. */
export type Claim = "take" | "wait" | "none";

/** Everything that a host needs to know of a seat. */
export interface Report {
  type: "report";
  seat: string;
  node: string;
  userId: string;
  /** Grows each time that the seat needs a new link. */
  request: number;
  /** The link that the seat is following, if it has one. */
  link?: string;
  /** Bytes of that link that the viewer has taken in. Negative while it has older bytes to get through. */
  consumed: number;
  /** How many `keys` messages the seat has sent. */
  typed: number;
  claim: Claim;
  /** Grows each time that the viewer asks for control. */
  takes: number;
  size?: TerminalSize;
}

export type SeatMessage =
  | Report
  | { type: "keys"; seat: string; typed: number; text: string }
  | { type: "leave"; seat: string }
  /** Asks the host, if there is one, to announce itself. */
  | { type: "probe" };

export type LinkContent =
  | { type: "status"; status: TerminalStatus }
  | { type: "screen" | "output"; bytes: Uint8Array }
  /** Says nothing, but shows by its number whether the last message was lost. */
  | { type: "mark" };

/** A link is a run of messages to one seat, numbered from 0, in which a screen comes before any output. */
export interface LinkMessage {
  link: string;
  /** The seat's `request` that the link answers. */
  request: number;
  number: number;
  content: LinkContent;
}

export const announcementsOf = (agentId: string): Topic<Announcement> => ({ name: `terminal:${agentId}` });
export const hostOf = (agentId: string): Topic<SeatMessage> => ({ name: `terminal-host:${agentId}` });
export const seatTopic = (seat: string): Topic<LinkMessage> => ({ name: `terminal-seat:${seat}` });

/** The bus, and a name for this node on it. */
export class Wire {
  readonly node = crypto.randomUUID();

  constructor(readonly bus: Bus) {}

  /** Publishes, but keeps off the network what is known to be for this node. */
  send<Message>(node: string | undefined, topic: Topic<Message>, message: Message): void {
    if (node === this.node) this.bus.receive(topic.name, message);
    else this.bus.publish(topic, message);
  }
}
