// A prompt that is sent into a running reply. It keeps its place in the queue until the agent has taken it.

import type { Message, Steer } from "./message.js";

/** The stop reason of a prompt's own reply, which stays empty, once a running reply has taken that prompt. */
export const STEERED = "steered";

/** What an agent says of a steer. */
export type SteerChange = { state: "claimed" | "declined" } | { state: "taken"; bodyOffset: number; partCount: number };

/** Whether a prompt can be sent into this reply now. */
export const takesSteering = (reply: Pick<Message, "steerable" | "state" | "queued" | "stopRequested">): boolean =>
  reply.steerable === true && reply.state === "streaming" && !reply.queued && !reply.stopRequested;

/** Whether this is the empty reply of a prompt that an earlier reply has taken. Show neither of the two. */
export const isSteered = (reply: { stopReason?: string; body: string }): boolean =>
  reply.stopReason === STEERED && reply.body === "";

/** The prompts that a reply has taken, in order. */
export const takenSteers = ({ steers = [] }: Pick<Message, "steers">): Steer[] =>
  steers.filter(({ state }) => state === "taken");

/** A steer of a reply that has ended. One that the agent may have acted on must not run again. */
export function closeSteer(steer: Steer): Steer {
  if (steer.state === "claimed") return { ...steer, state: "taken" };
  return steer.state === "pending" ? { ...steer, state: "declined" } : steer;
}
