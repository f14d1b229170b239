// Hands the prompts that people send into a running reply to its handler, and tells the hub what has become of each.

import { aborted, within } from "../../net/waiting.js";
import type { Steer } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { SteerChange } from "../../protocol/steers.js";
import { readableAttachment } from "./attachments.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { Prompt, SteerHandler } from "./prompt.js";
import type { RunReply } from "./reply.js";

/** How long the end of a reply waits for a handler that has not decided. */
const DECIDE_WAIT_MS = 1000;

type AppData = Partial<Pick<Prompt, "claims" | "context" | "metadata">>;

export class Steering {
  #handler: SteerHandler | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #isClosed = false;
  readonly #deciding = new AbortController();
  readonly #tooLate = aborted(this.#deciding.signal).then(() => false);

  constructor(
    private readonly calls: LeaseCalls,
    private readonly conversationId: string,
    private readonly reply: RunReply,
    private readonly report: (error: unknown) => void,
  ) {}

  /** The first call tells the hub that this reply takes prompts. */
  listen(handler: SteerHandler): void {
    const path = RUNTIME_PATHS.steers(this.conversationId, this.reply.id);
    if (!this.#handler) this.calls.json("PUT", path).catch(this.report);
    this.#handler = handler;
  }

  offer(promptId: string): void {
    this.#last = this.#last.then(() => this.#handOver(promptId)).catch(this.report);
  }

  /** Resolves when the hub knows the outcome of each claim. Without that, it would count the prompt as taken. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await within(this.#last, DECIDE_WAIT_MS);
    this.#deciding.abort();
    await this.#last;
  }

  async #handOver(promptId: string): Promise<void> {
    if (this.#isClosed) return;
    const { calls, reply } = this;
    const path = `${RUNTIME_PATHS.steers(this.conversationId, reply.id)}/${encodeURIComponent(promptId)}`;
    const tell = (change: SteerChange): Promise<unknown> => calls.json("PUT", path, change);
    const { steer, ...appData } = (await tell({ state: "claimed" })) as { steer?: Steer } & AppData;
    if (!steer) return;
    const deciding = this.#isClosed ? false : this.#decide(steer, appData);
    // Nothing may be awaited after a plain answer, or what the agent writes next could come before the prompt.
    const answer = deciding instanceof Promise ? await this.#unlessClosed(deciding) : deciding;
    if (answer === false) return void (await tell({ state: "declined" }));
    const place = { bodyOffset: Buffer.byteLength(reply.body), partCount: reply.partCount };
    await reply.between(() => tell({ state: "taken", ...place }));
  }

  #unlessClosed(deciding: Promise<unknown>): Promise<unknown> {
    return Promise.race([deciding, this.#tooLate]).catch((error: unknown) => this.#decline(error));
  }

  #decline(error: unknown): false {
    this.report(error);
    return false;
  }

  #decide({ text, senderId, attachments }: Steer, { claims = {}, context, metadata }: AppData): unknown {
    const { calls, conversationId } = this;
    const files = attachments.map((file) => readableAttachment(calls, conversationId, file));
    try {
      return this.#handler?.({ text, userId: senderId, claims, context, metadata, attachments: files });
    } catch (error) {
      return this.#decline(error);
    }
  }
}
