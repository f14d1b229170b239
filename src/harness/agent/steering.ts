// Hands the prompts that people send into a running reply to its handler, and tells the hub what has become of each.

import { unlessAborted, within } from "../../net/waiting.js";
import type { Steer } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { SteerChange } from "../../protocol/steers.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { SteerHandler } from "./prompt.js";
import type { Reply } from "./reply.js";

/** How long the end of a reply waits for a handler that has not decided. */
const DECIDE_WAIT_MS = 1000;

export class Steering {
  #handler: SteerHandler | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #isClosed = false;
  readonly #deciding = new AbortController();

  constructor(
    private readonly calls: LeaseCalls,
    private readonly conversationId: string,
    private readonly reply: Reply,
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
    const { steer } = (await tell({ state: "claimed" })) as { steer?: Steer };
    if (!steer) return;
    const taken = this.#isClosed ? undefined : await unlessAborted(this.#decide(steer), this.#deciding.signal);
    if (taken) await reply.flush();
    await tell(taken ?? { state: "declined" });
  }

  async #decide({ text, senderId, attachments }: Steer): Promise<SteerChange | undefined> {
    const { calls, conversationId, reply } = this;
    const files = attachments.map(({ id, ...file }) => ({
      ...file,
      read: () => calls.download(RUNTIME_PATHS.attachment(conversationId, id)),
    }));
    try {
      const deciding = this.#handler?.({ text, userId: senderId, attachments: files });
      // No turn of the event loop may pass after a plain answer, or what follows the prompt could come before it.
      if ((deciding instanceof Promise ? await deciding : deciding) === false) return undefined;
      return { state: "taken", bodyOffset: Buffer.byteLength(reply.body), partCount: reply.partCount };
    } catch (error) {
      this.report(error);
      return undefined;
    }
  }
}
