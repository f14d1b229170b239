// Makes runs of deliveries, as far as there are free slots, and passes Stop, clears and answers on to them.

import { randomUUID } from "node:crypto";
import { isTransient } from "../../net/request-error.js";
import { unlessAborted } from "../../net/waiting.js";
import {
  type Delivery,
  type DeliveryMethod,
  type DeliveryParams,
  FEATURES,
  RUNTIME_PATHS,
} from "../../protocol/runtime-api.js";
import type { Endpoint } from "../http/endpoint.js";
import { hasCode } from "../http/errors.js";
import { isSameLease, LEASE_ENDED, leaseLost, type RuntimeChatLease } from "../lease/authority.js";
import type { Slot } from "./approvals.js";
import { ackDeliveries, MAX_COUNT, pollDeliveries, renewDeliveries } from "./deliveries.js";
import { LeaseCalls } from "./lease-calls.js";
import { type Handler, Run, type RunContext } from "./run.js";

export const CONTROL_METHODS: DeliveryMethod[] = [
  "session/cancel",
  "session/clear",
  "session/approval",
  "session/settings",
  "agent/request",
  "session/steer",
  "session/archive",
];

const RENEW_EVERY_MS = 20_000;

function handlerHasGone(): never {
  throw new Error("startReply had given up on this reply before it was due");
}

export class Dispatcher {
  /** Prompts of the current lease that have been read and are not done, by their reply's id. */
  readonly #runs = new Map<string, Run>();
  /** Those of them that wait, unacked, for a slot or for their conversation, by their delivery's id. */
  readonly #waiting = new Map<string, Run>();
  /** The replies that `startReply` has asked for and that are not done, by their id. */
  readonly #unprompted = new Map<string, { handler: Handler; done(): void }>();
  /** The clears and archivings whose handler has not returned, by their delivery's id. */
  readonly #clearing = new Set<string>();
  /** What a drain waits for besides the runs. */
  readonly #unfinished = new Set<Promise<unknown>>();
  /** The runs that have started, by their conversation's id. A handler can outlast its reply, and its lease. */
  readonly #working = new Map<string, Promise<void>>();
  /** Those of them that only wait for an answer, and so have no slot. */
  readonly #paused = new Set<Run>();
  /** The paused runs that have their answers, each with what lets it go on. */
  readonly #answered = new Map<Run, () => void>();
  #calls: LeaseCalls | undefined;
  #isDraining = false;
  #onRoom: (() => void) | undefined;

  constructor(
    private readonly context: RunContext,
    private readonly endpoint: Endpoint,
    private readonly onPrompt: Handler,
    private readonly concurrency: number,
  ) {
    context.authority.subscribeLease((lease) => this.#follow(lease));
    this.#follow(context.authority.currentLease());
  }

  /** Queues a reply that no prompt asked for. Its delivery comes like a prompt's, and then `handler` writes it. */
  async startReply(conversationId: string, handler: Handler): Promise<void> {
    if (typeof handler !== "function") throw new TypeError("startReply needs a handler");
    const calls = this.#calls;
    if (!calls || this.#isDraining) throw leaseLost("the agent has stopped, or holds no lease just now");
    if (!this.context.authority.features.has(FEATURES.startReply)) {
      throw new Error("this hub cannot take a reply that no prompt asked for; upgrade it");
    }
    const id = `msg_${randomUUID()}`;
    const ended = new Promise<void>((done) => this.#unprompted.set(id, { handler, done }));
    const writing = calls
      .json("PUT", RUNTIME_PATHS.reply(conversationId, id))
      .then(() => unlessAborted(ended, calls.signal));
    await this.#holdDrainFor(writing).finally(() => this.#unprompted.delete(id));
  }

  /** Takes no more prompts, and resolves when those that have started, and the replies that it has asked for, are done. */
  async drain(graceMs: number): Promise<void> {
    if (!this.#isDraining && this.context.authority.features.has(FEATURES.drain)) {
      // It fails only with the lease, which frees the prompts too.
      this.#calls?.json("POST", RUNTIME_PATHS.drain, { graceMs }).catch(() => {});
    }
    this.#isDraining = true;
    for (const [deliveryId, run] of this.#waiting)
      if (run.params.taskRequestMessageId) this.#waiting.delete(deliveryId);
    this.#leaveIfAllPaused();
    while (this.#working.size + this.#unfinished.size > 0) {
      await Promise.allSettled([...this.#working.values(), ...this.#unfinished]);
    }
  }

  /** Ends the grace: hands over or cancels what is running, and gives up what is waiting. */
  leaveRuns(): void {
    for (const id of this.#unprompted.keys()) this.#giveUpIfWaiting(id);
    this.#waiting.clear();
    for (const run of this.#runs.values()) run.leave();
  }

  /** Not while any run works: the hub hands replies over when the lease ends, and until then an answer must find its handler. */
  #leaveIfAllPaused(): void {
    if (!this.#isDraining || this.#paused.size !== this.#working.size) return;
    const paused = [...this.#paused];
    if (!paused.every((run) => run.isResumable)) return;
    this.#paused.clear();
    for (const run of paused) run.leave();
  }

  readonly #slotOf = (run: Run): Slot => ({
    giveUp: () => {
      // A handler may return without awaiting its request.
      if (this.#runs.get(run.params.replyMessageId) !== run) return;
      this.#unpause(run);
      this.#paused.add(run);
      this.#useRoom();
    },
    regain: () =>
      new Promise((goOn) => {
        if (!this.#paused.has(run)) return goOn();
        this.#answered.set(run, goOn);
        this.#useRoom();
      }),
  });

  #unpause(run: Run): void {
    this.#paused.delete(run);
    this.#answered.get(run)?.();
    this.#answered.delete(run);
  }

  /** Replies that have their answers go before new prompts. */
  #useRoom(): void {
    for (const run of this.#answered.keys()) {
      if (this.#free <= 0) break;
      this.#unpause(run);
    }
    this.#startWaiting();
    this.#leaveIfAllPaused();
    this.#onRoom?.();
  }

  #holdDrainFor<T>(work: Promise<T>): Promise<T> {
    const held = work.finally(() => this.#unfinished.delete(held));
    this.#unfinished.add(held);
    return held;
  }

  get #free(): number {
    return this.concurrency - this.#working.size + this.#paused.size;
  }

  #follow(lease: RuntimeChatLease | null): void {
    if (this.#calls && lease && isSameLease(this.#calls.lease, lease)) {
      this.#calls.renew(lease);
      return;
    }
    this.#calls?.end();
    this.#onRoom?.();
    this.#waiting.clear();
    for (const run of this.#runs.values()) run.loseLease();
    this.#runs.clear();
    this.#calls = lease && !this.#isDraining ? new LeaseCalls(this.endpoint, lease) : undefined;
    if (this.#calls) this.#read(this.#calls);
  }

  #read(calls: LeaseCalls): void {
    const poll = {
      signal: calls.signal,
      room: () => MAX_COUNT,
      take: (deliveries: Delivery[]) => this.#take(calls, deliveries),
      onError: (error: unknown, failures: number) => this.#onReadError(error, failures),
    };
    if (!this.context.authority.features.has(FEATURES.readFilter)) {
      // Stop must get through, so this one read never pauses, and prompts wait here.
      const timer = setInterval(() => renewDeliveries(calls, [...this.#waiting.keys()]), RENEW_EVERY_MS);
      void pollDeliveries(calls, poll).then(() => clearInterval(timer));
      return;
    }
    // Clears come here too, so that those from before the agent started are seen ahead of the prompts behind them.
    const methods: DeliveryMethod[] = ["session/prompt", "session/clear"];
    void pollDeliveries(calls, { ...poll, methods, room: () => this.#room(calls.signal) });
    void pollDeliveries(calls, { ...poll, methods: CONTROL_METHODS });
  }

  async #room(signal: AbortSignal): Promise<number> {
    while (this.#free <= 0 && !signal.aborted) {
      await new Promise<void>((resolve) => {
        this.#onRoom = resolve;
      });
    }
    return this.#free;
  }

  /** The heartbeat says what has become of the lease, reports an outage, and ends being away after it. */
  #onReadError(error: unknown, failures: number): void {
    if (hasCode(error, "unauthenticated", ...LEASE_ENDED)) this.context.authority.renewNow();
    else if (failures === 1 && isTransient(error)) this.context.authority.renewNow();
    else if (failures === 1) this.context.report(error);
  }

  async #take(calls: LeaseCalls, deliveries: Delivery[]): Promise<void> {
    if (calls !== this.#calls) return;
    const done: string[] = [];
    for (const { deliveryId, message } of deliveries) {
      const { request } = message;
      if (request.method === "session/prompt") this.#admit(calls, deliveryId, request.params);
      else if (request.method === "session/clear") this.#clear(calls, deliveryId, request.params);
      else if (request.method === "session/archive") this.#archive(calls, deliveryId, request.params);
      else done.push(deliveryId);
      if (request.method === "session/cancel") this.#cancel(request.params.replyMessageId);
      if (request.method === "session/settings") this.context.settings.hear(request.params);
      if (request.method === "agent/request") this.context.takeRequest(request.params);
      if (request.method === "session/steer")
        this.#runs.get(request.params.replyMessageId)?.steer(request.params.promptId);
      if (request.method === "session/approval") {
        this.#runs.get(request.params.replyMessageId)?.answer(request.params);
      }
    }
    this.#startWaiting();
    // Awaited, so that the next read does not bring them again.
    await ackDeliveries(calls, done);
  }

  #admit(calls: LeaseCalls, deliveryId: string, params: DeliveryParams["session/prompt"]): void {
    if ((this.#isDraining && !this.#unprompted.has(params.replyMessageId)) || this.#runs.has(params.replyMessageId))
      return;
    const handler = params.taskRequestMessageId ? this.onPrompt : this.#unprompted.get(params.replyMessageId)?.handler;
    const run = new Run(this.context, calls, params, handler ?? handlerHasGone, this.#slotOf);
    this.#runs.set(params.replyMessageId, run);
    this.#waiting.set(deliveryId, run);
  }

  #cancel(replyId: string): void {
    this.#runs.get(replyId)?.stop("user_stop");
    this.#giveUpIfWaiting(replyId);
  }

  #giveUpIfWaiting(replyId: string): void {
    const run = this.#runs.get(replyId);
    if (!run || [...this.#waiting.values()].includes(run)) this.#unprompted.get(replyId)?.done();
  }

  /** Acks a clear only after `onClear`, so that no crash loses it and no replica starts the next prompt too early. */
  #clear(calls: LeaseCalls, deliveryId: string, clear: DeliveryParams["session/clear"]): void {
    if (this.#clearing.has(deliveryId)) return;
    this.#clearing.add(deliveryId);
    const generation = clear.deleted ? Infinity : (clear.historyGeneration ?? Infinity);
    for (const run of this.#runs.values()) {
      const { conversationId, historyGeneration = -1 } = run.params;
      if (conversationId === clear.conversationId && historyGeneration < generation) run.clear();
    }
    this.#ackAfter(this.context.order.clear(clear), calls, deliveryId);
  }

  #archive(calls: LeaseCalls, deliveryId: string, archived: DeliveryParams["session/archive"]): void {
    if (this.#clearing.has(deliveryId)) return;
    this.#clearing.add(deliveryId);
    this.#ackAfter(this.context.onArchive(archived).catch(this.context.report), calls, deliveryId);
  }

  #ackAfter(work: Promise<void>, calls: LeaseCalls, deliveryId: string): void {
    const acking = work.then(() => ackDeliveries(calls, [deliveryId]));
    // Without the ack it comes again.
    void this.#holdDrainFor(acking.catch(() => {})).then(() => this.#clearing.delete(deliveryId));
  }

  #startWaiting(): void {
    const calls = this.#calls;
    const starting = new Map<string, { deliveryId: string; run: Run }>();
    for (const [deliveryId, run] of this.#waiting) {
      if (starting.size >= this.#free) break;
      const { conversationId } = run.params;
      // Until its ack a prompt can be withdrawn, and survives this process.
      if (this.#working.has(conversationId) || starting.has(conversationId)) continue;
      starting.set(conversationId, { deliveryId, run });
      this.#waiting.delete(deliveryId);
    }
    if (!calls || starting.size === 0) return;
    const acking = ackDeliveries(
      calls,
      [...starting.values()].map(({ deliveryId }) => deliveryId),
    );
    acking.catch((error: unknown) => calls.signal.aborted || this.#onReadError(error, 1));
    for (const [conversationId, { deliveryId, run }] of starting) {
      // A prompt whose ack fails, or that is withheld, has not started here, and comes again.
      const work = acking
        .then(
          ({ rows, withheld, resumed }) =>
            withheld.includes(deliveryId)
              ? undefined
              : run
                  .perform(rows[deliveryId], resumed.includes(deliveryId))
                  .then(this.#unprompted.get(run.params.replyMessageId)?.done),
          () => {},
        )
        .catch(this.context.report)
        .then(() => this.#release(run));
      this.#working.set(conversationId, work);
    }
  }

  #release(run: Run): void {
    const { conversationId, replyMessageId } = run.params;
    if (this.#runs.get(replyMessageId) === run) this.#runs.delete(replyMessageId);
    this.#working.delete(conversationId);
    this.#unpause(run);
    this.#useRoom();
  }
}
