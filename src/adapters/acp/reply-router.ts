// Finds a reply for all that an agent says in one session. If none is open, it starts one that no prompt asked for.

import { setTimeout as sleep } from "node:timers/promises";
import type { SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import type { AgentCanvas, ReplyContext, SteerHandler } from "../../harness/index.js";
import { ReplyParts } from "../reply-parts.js";
import { AgentReply } from "./agent-reply.js";
import { isEndMark } from "./claude.js";
import type { AgentConnection } from "./connection.js";
import { textOf } from "./content-parts.js";
import { hasEnded, ToolCalls } from "./tool-calls.js";

/** A prompt that was queued behind the last reply starts within this time, and then its reply shows the backlog. */
const START_DELAY_MS = 250;
/** ACP has no end for work without a prompt, so such work counts as over after this much silence. */
const QUIET_MS = 3000;
/** The same for an agent that marks the end itself. Its silence most likely means that its model is thinking. */
const QUIET_UNTIL_MARK_MS = 30_000;
const CHECK_EVERY_MS = 100;
const RETRY_MS = 2000;

const START_FAILED = "could not start a reply for what the coding agent did on its own; trying again";
const ENDED_BY_REJECTION = "The agent ended its turn when its request was denied. Tell it what to do instead.";
const SHOWN_ABOVE = "The agent worked on its own here. That work is shown in the reply above.";

/** Sends a prompt into the running turn, and answers whether the agent took it. */
export type Steer = (prompt: Parameters<SteerHandler>[0], conversationId: string) => Promise<boolean>;

export class ReplyRouter {
  /** Whether Stop has ever come while a tool call was running. */
  hasStoppedCall = false;
  readonly #calls: ToolCalls;
  #reply: AgentReply | undefined;
  /** What has arrived while no reply was open. Each entry is called with the next reply, or with none if it is dropped. */
  #backlog: ((reply?: AgentReply) => void)[] = [];
  #isStartingReply = false;
  #isDiscarded = false;
  #lastActivityAt = 0;
  #marksEnds = false;
  #hasMarkedEnd = false;

  constructor(
    private readonly connection: AgentConnection,
    private readonly sessionId: string,
    private readonly startReply: ReplyContext["startReply"],
    private readonly steer: Steer | undefined,
  ) {
    this.#calls = new ToolCalls(connection.options.cwd);
  }

  get isIdle(): boolean {
    return !this.#reply && !this.#isStartingReply && this.#backlog.length === 0;
  }

  update(update: SessionUpdate): void {
    const isActivity = this.#isActivity(update);
    if (isActivity) this.#lastActivityAt = performance.now();
    if (isEndMark(update)) this.#marksEnds = this.#hasMarkedEnd = true;
    // Claude closes the calls that are still open just after its mark.
    else if (isActivity && update.sessionUpdate !== "tool_call_update") this.#hasMarkedEnd = false;

    if (isActivity || this.#reply || this.#backlog.length > 0) this.#withReply((reply) => reply?.update(update));
    else if (update.sessionUpdate === "tool_call_update" && this.#calls.has(update.toolCallId))
      this.#calls.merge(update);
  }

  /** Asks in the reply that is open, or in the next one. */
  ask<Response>(question: (reply: AgentReply) => Promise<Response | undefined>): Promise<Response | undefined> {
    this.#hasMarkedEnd = false;
    return new Promise((resolve) => this.#withReply((reply) => resolve(reply && question(reply))));
  }

  /** The canvas of the reply that is open, or about to open. */
  async canvas(): Promise<AgentCanvas | undefined> {
    if (!this.#reply && this.#backlog.length === 0) return undefined;
    return new Promise((resolve) => this.#withReply((reply) => resolve(reply?.context.canvas())));
  }

  /** Writes the backlog, and all that the agent says until `work` is done, into the reply of `context`. */
  async write(context: ReplyContext, work: (reply: AgentReply) => Promise<StopReason>): Promise<StopReason> {
    const { signal } = context;
    const reply = new AgentReply(context, this.#calls, this.connection.options.report);
    const stop = (): void => {
      this.hasStoppedCall ||= reply.hasRunningCall;
      // Now, because the reply may end before the agent does.
      reply.endCalls({ isCutShort: true });
      this.#lastActivityAt = performance.now();
      this.connection.cancel(this.sessionId);
    };
    signal.addEventListener("abort", stop);
    this.#reply = reply;
    let steering: Promise<boolean> | undefined;
    const { steer } = this;
    if (steer) {
      context.onSteer((prompt) => {
        steering = steer(prompt, context.conversationId);
        return steering;
      });
    }
    let stopReason: StopReason | undefined;
    try {
      this.#flushBacklog(reply);
      stopReason = await work(reply);
      // The agent's answer says whether that prompt is part of this turn, or must still run.
      await steering?.catch(() => {});
      // Work in the background may have asked just before the end, and ending the reply would answer for the user.
      if (stopReason === "end_turn") await reply.questionsClosed();
      if (stopReason !== "cancelled" || signal.aborted || !reply.wasRejected) return stopReason;
      // Codex takes a rejection as the end of its turn, though nobody has pressed Stop.
      reply.parts.notice(ENDED_BY_REJECTION);
      return "end_turn";
    } finally {
      signal.removeEventListener("abort", stop);
      this.#reply = undefined;
      reply.endCalls({ isCutShort: signal.aborted || stopReason !== "end_turn" });
      this.#calls.forgetEnded();
    }
  }

  /** Drops the backlog, which must not appear in a conversation that has been cleared. */
  discard(): void {
    this.#isDiscarded = true;
    this.#flushBacklog();
  }

  /** Whether an update is worth a reply. The progress of a call is not, since a server's output never ends. */
  #isActivity(update: SessionUpdate): boolean {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk":
        return textOf(update.content)?.trim() !== "";
      case "tool_call_update":
        return this.#calls.has(update.toolCallId) ? hasEnded(update) : Boolean(update.title);
      case "plan":
        return update.entries.length > 0;
      default:
        return update.sessionUpdate === "tool_call" || update.sessionUpdate === "notice";
    }
  }

  #withReply(use: (reply?: AgentReply) => void): void {
    this.#backlog.push(use);
    if (this.#reply) this.#flushBacklog(this.#reply);
    else if (!this.#isStartingReply) void this.#startUnpromptedReply();
  }

  #flushBacklog(reply?: AgentReply): void {
    for (const use of this.#backlog.splice(0)) use(reply);
  }

  async #startUnpromptedReply(): Promise<void> {
    const { connection } = this;
    let hasStarted = false;
    const handler = (context: ReplyContext): Promise<void> => {
      hasStarted = true;
      this.#isStartingReply = false;
      return this.#writeUnprompted(context);
    };
    this.#isStartingReply = true;
    await sleep(START_DELAY_MS);
    for (let failures = 0; !hasStarted && this.#backlog.length > 0; failures++) {
      try {
        await this.startReply(handler);
        if (hasStarted || this.#backlog.length === 0) break;
        // Someone has stopped the reply before it began.
        connection.cancel(this.sessionId);
        this.#flushBacklog();
      } catch (cause) {
        if (!connection.isOpen) break;
        // The hub may be out of reach for a while, and the agent may be waiting for an answer.
        if (failures === 0) connection.options.report(new Error(START_FAILED, { cause }));
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    if (!hasStarted) this.#isStartingReply = false;
  }

  async #writeUnprompted(context: ReplyContext): Promise<void> {
    if (this.#isDiscarded) return;
    // A prompt that was sent just before has taken the backlog. It had to, or it could wait on an unanswered question.
    if (this.#backlog.length === 0) return new ReplyParts(context.reply).notice(SHOWN_ABOVE);
    await this.connection.enforceStop(context.signal, () => this.write(context, (reply) => this.#untilOver(reply)));
  }

  async #untilOver(reply: AgentReply): Promise<StopReason> {
    const { connection } = this;
    for (;;) {
      await sleep(CHECK_EVERY_MS);
      if (this.#hasMarkedEnd) return "end_turn";
      if (!connection.isOpen) throw await connection.failure();
      const isStopped = reply.context.signal.aborted;
      if (!isStopped && (reply.hasOpenCall || reply.hasOpenQuestion)) this.#lastActivityAt = performance.now();
      const quietMs = this.#marksEnds ? QUIET_UNTIL_MARK_MS : QUIET_MS;
      const limit = isStopped ? Math.min(QUIET_MS, connection.options.stopTimeoutMs / 2) : quietMs;
      if (performance.now() - this.#lastActivityAt > limit) return "end_turn";
    }
  }
}
