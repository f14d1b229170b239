import type { Annotations } from "./annotations.js";
import { Refusal } from "./errors.js";
import type { Approval, FinalState, MessageDraft, Steer } from "./message.js";
import { closeSteer } from "./steers.js";
import { utf8Length } from "./text.js";

/** One change to a streaming message. Its members apply in the order in which they stand here. */
export interface Patch<Part = unknown, Text = string> {
  body?: Text;
  bodyAppend?: Text;
  /** The body's size in bytes before `bodyAppend`. */
  bodyFrom?: number;
  /** New and replaced parts, by ascending index. A new part's index is the next free one. */
  parts?: [index: number, part: Part][];
  /** Drops the parts from this index on. */
  partCount?: number;
  /** Only the hub sets `annotations`, `approval`, `steerable`, `steer`, `queued`, `away` and `stopRequested`. */
  annotations?: Annotations;
  approval?: Approval;
  steerable?: boolean;
  steer?: Steer;
  queued?: boolean;
  away?: boolean;
  stopRequested?: true;
  state?: FinalState;
  stopReason?: string;
}

/** The hub keeps large text on disk, and knows only its size. */
type SizedText = string | { bytes: number };
type Bodiless<Part> = Omit<MessageDraft<Part>, "body">;

const sizeOf = (text: SizedText): number => (typeof text === "string" ? utf8Length(text) : text.bytes);

/** Why a patch does not fit a message, or `undefined` if it does. */
export function checkPatch<Part>(message: Bodiless<Part>, patch: Patch<Part, SizedText>): Refusal | undefined {
  if (message.state !== "streaming") {
    return new Refusal("reply_ended", `the reply has already ended as ${message.state}`, { state: message.state });
  }
  if (patch.bodyAppend !== undefined) {
    const size = patch.body === undefined ? message.bodyBytes : sizeOf(patch.body);
    if (patch.bodyFrom !== size) {
      const problem = `the append starts at byte ${patch.bodyFrom}, but the body has ${size} bytes`;
      return new Refusal("offset_mismatch", problem, { bodyBytes: String(size) });
    }
  }
  if (!patch.parts) return undefined;
  let count = message.parts.length;
  for (const [index] of patch.parts) {
    if (index > count) return new Refusal("offset_mismatch", `part ${index} cannot follow ${count} parts`);
    if (index === count) count++;
  }
  return undefined;
}

/** Applies a patch that `checkPatch` has accepted, in place. The hub and every viewer run this same rule. */
export function applyPatch<Part>(message: MessageDraft<Part> & Annotations, patch: Patch<Part>): void {
  if (patch.annotations) Object.assign(message, patch.annotations);
  if (patch.body !== undefined) message.body = patch.body;
  if (patch.bodyAppend !== undefined) message.body += patch.bodyAppend;
  applyAroundBody(message, patch);
}

/** All of `applyPatch` but for the body's own text and the annotations, which the hub holds in forms of its own. */
export function applyAroundBody<Part>(message: Bodiless<Part>, patch: Patch<Part, SizedText>): void {
  if (patch.body !== undefined) {
    message.bodyBytes = sizeOf(patch.body);
    const clamp = (offset: number): number => Math.min(offset, message.bodyBytes);
    message.partOffsets = message.partOffsets.map(clamp);
    message.approvals = message.approvals.map((asked) => ({ ...asked, bodyOffset: clamp(asked.bodyOffset) }));
    message.steers &&= message.steers.map((steer) => ({ ...steer, bodyOffset: clamp(steer.bodyOffset) }));
  }
  if (patch.bodyAppend !== undefined) message.bodyBytes += sizeOf(patch.bodyAppend);
  if (patch.parts) {
    for (const [index, part] of patch.parts) {
      if (index === message.parts.length) message.partOffsets.push(message.bodyBytes);
      message.parts[index] = part;
    }
  }
  if (patch.partCount !== undefined) {
    message.parts.splice(patch.partCount);
    message.partOffsets.splice(patch.partCount);
  }
  if (patch.approval) message.approvals = withApproval(message.approvals, patch.approval);
  if (patch.steerable !== undefined) message.steerable = patch.steerable;
  if (patch.steerable) message.steers ??= [];
  // A changed one moves to the end, so those that are taken stand in the order in which they were.
  if (patch.steer) message.steers = [...(message.steers ?? []).filter(({ id }) => id !== patch.steer?.id), patch.steer];
  if (patch.queued !== undefined) message.queued = patch.queued;
  if (patch.away !== undefined) message.away = patch.away;
  if (patch.stopRequested) message.stopRequested = true;
  if (patch.stopReason !== undefined) message.stopReason = patch.stopReason;
  if (patch.state) {
    message.state = patch.state;
    message.queued = false;
    message.steers &&= message.steers.map(closeSteer);
    message.away = false;
  }
  if (patch.state || patch.stopRequested) message.approvals = message.approvals.map(cancelIfPending);
  message.revision++;
}

function withApproval(approvals: Approval[], approval: Approval): Approval[] {
  const index = approvals.findIndex(({ id }) => id === approval.id);
  return index === -1 ? [...approvals, approval] : approvals.with(index, approval);
}

function cancelIfPending(approval: Approval): Approval {
  return approval.state === "pending" ? { ...approval, state: "cancelled" } : approval;
}
