// Sending a waiting prompt into the reply that is running. Each step is a patch of that reply.

import type { JsonObject } from "../../protocol/app-data.js";
import { Refusal } from "../../protocol/errors.js";
import type { PromptContent, Steer } from "../../protocol/message.js";
import { checkPatch } from "../../protocol/patch.js";
import { closeSteer, type SteerChange, takesSteering } from "../../protocol/steers.js";
import type { AgentState } from "../ledger/agent-state.js";
import { promptText, type StoredMessage, steersLength } from "../ledger/stored-message.js";
import { findMessage, patchMessage } from "./messages.js";
import { claimsOf, enqueue } from "./queue.js";
import { dropSteered, notWriter, runningReply, waitingPrompt } from "./replies.js";
import { lackOfStreamingRoom } from "./streaming-room.js";
import { appDataOf } from "./views.js";

const steerOf = (reply: StoredMessage | undefined, id: string): Steer | undefined =>
  reply?.steers?.find((steer) => steer.id === id);

/** Offers a prompt to the running reply, or says why it has to wait its turn. Offering it again changes nothing. */
export async function offerSteer(state: AgentState, conversationId: string, id: string): Promise<Refusal | undefined> {
  const prompt = await findMessage(state, conversationId, id);
  const reply = await runningReply(state, conversationId);
  const earlier = steerOf(reply, id);
  if (earlier && earlier.state !== "declined") return undefined;
  if (!(await waitingPrompt(state, conversationId, id))) {
    return new Refusal("not_steerable", "this is not a prompt that waits behind a running reply");
  }
  if (!reply || !takesSteering(reply)) {
    return new Refusal("not_steerable", "the running reply takes no prompts, so this one waits its turn");
  }
  const { promptBytes } = state.core.limits;
  if (!earlier && steersLength(reply) + promptText(prompt).length > promptBytes) {
    return new Refusal(
      "too_large",
      `a reply may take ${promptBytes} characters of prompts, so this one waits its turn`,
    );
  }
  // People leave the agent room for its approvals.
  const lack = await lackOfStreamingRoom(state, reply, promptText(prompt).length, 1 / 2);
  if (lack) return lack;
  const { attachments = [] } = JSON.parse(prompt.content) as PromptContent;
  const steer = { id, senderId: prompt.senderId, text: promptText(prompt), attachments, ...endOf(reply) };
  patchMessage(state, reply, { steer: { ...steer, state: "pending" } });
  await deliver(state, reply, id);
  return undefined;
}

const deliver = (state: AgentState, reply: StoredMessage, promptId: string): Promise<void> =>
  enqueue(state, "session/steer", reply.conversationId, { replyId: reply.id, params: { promptId } });

const endOf = (reply: StoredMessage): Pick<Steer, "bodyOffset" | "partCount"> => ({
  bodyOffset: reply.bodyBytes,
  partCount: reply.parts.length,
});

export interface ReplyRef {
  conversationId: string;
  messageId: string;
}

/** A streaming reply that the calling lease writes. */
export async function findRunning(state: AgentState, { conversationId, messageId }: ReplyRef): Promise<StoredMessage> {
  const reply = await findMessage(state, conversationId, messageId);
  const ended = checkPatch(reply, {});
  if (ended) throw ended;
  if (reply.writerEpoch !== state.caller.epoch) throw notWriter(reply);
  return reply;
}

export async function allowSteering(state: AgentState, ref: ReplyRef): Promise<void> {
  const reply = await findRunning(state, ref);
  if (!reply.steerable) patchMessage(state, reply, { steerable: true });
  // A resumed reply may have been sent prompts while no handler listened.
  for (const { id } of reply.steers?.filter((steer) => steer.state === "pending") ?? [])
    await deliver(state, reply, id);
}

/** The process that claimed a prompt has gone, and may have acted on it. */
export async function takeClaimedSteers(state: AgentState, reply: StoredMessage): Promise<void> {
  for (const steer of reply.steers ?? []) {
    if (steer.state === "claimed") patchMessage(state, reply, { steer: closeSteer(steer) });
  }
  await dropSteered(state, reply);
}

/** Takes the agent's word on a steer. It answers the prompt only while the agent may act on it. */
export async function changeSteer(
  state: AgentState,
  ref: ReplyRef & { promptId: string },
  change: SteerChange,
): Promise<{ steer?: Steer; claims?: JsonObject; context?: JsonObject; metadata?: JsonObject }> {
  const reply = await findRunning(state, ref);
  const known = steerOf(reply, ref.promptId);
  if (!known) throw new Refusal("not_found", `nobody has sent ${JSON.stringify(ref.promptId)} into this reply`);
  let steer = known;
  if (known.state === "pending" && change.state !== "taken") {
    const isWanted = !reply.stopRequested && (await waitingPrompt(state, ref.conversationId, known.id));
    steer = { ...known, ...endOf(reply), state: isWanted ? change.state : "declined" };
  } else if (known.state === "claimed" && change.state === "taken") {
    const bodyOffset = Math.min(change.bodyOffset, reply.bodyBytes);
    steer = { ...known, state: "taken", bodyOffset, partCount: Math.min(change.partCount, reply.parts.length) };
  } else if (known.state === "claimed" && change.state === "declined") steer = { ...known, state: "declined" };
  if (steer !== known) patchMessage(state, reply, { steer });
  await dropSteered(state, reply);
  if (steer.state !== "claimed") return {};
  const delivery = (await state.deliveries()).of(ref.conversationId).find(({ requestId }) => requestId === known.id);
  return {
    steer,
    claims: delivery && claimsOf(delivery),
    ...appDataOf(await state.message(ref.conversationId, known.id)),
  };
}
