import type { Conversation, MessagePage } from "../../protocol/app-api.js";
import type { RealtimeEvent } from "../../protocol/events.js";
import { LIMITS } from "../../protocol/limits.js";
import { isWithdrawn, type Message, WITHDRAWN } from "../../protocol/message.js";
import { HubError, isFinalRefusal } from "../hub-error.js";
import type { RequestSignal } from "../routes.js";
import { catchUp, type Source } from "./catch-up.js";
import type { ConversationReads } from "./conversation-reads.js";
import type { LiveMessage } from "./live-message.js";
import { type Effect, LiveView, type View, type ViewState } from "./live-view.js";
import { QuietWatch } from "./quiet-watch.js";
import type { Realtime } from "./realtime.js";
import { type FollowedReply, ReplyFollower } from "./reply-follower.js";
import { ReplyReader, type ReplyUpdate } from "./reply-reader.js";
import { Transcript } from "./transcript.js";

/** How long the events of a message that this client has sent may take before it is fetched. */
const SENT_GRACE_MS = 250;

/** The newest part of a conversation. A message that has not changed is the same object as in the last snapshot. */
export interface ConversationSnapshot extends ViewState {
  conversation?: Conversation;
  /** Oldest first. */
  messages: readonly Message[];
  hasOlder: boolean;
}

/** One conversation, live. */
export interface ConversationView extends View<ConversationSnapshot> {
  /** Adds the page of messages before the first one. */
  loadOlder(): Promise<void>;
  /** Reads up to `limit` messages before an `offset`, such as that of a search result. The view stays as it is. */
  readBefore(offset: number, limit?: number): Promise<MessagePage>;
  /** In an abridged view, loads more of a message that has `omitted`: 1 MiB at first, then four times as much. */
  loadOmitted(messageId: string): Promise<void>;
  /** Tells one reply from its start to its end, and keeps the view live meanwhile. */
  followReply(replyId: string, options?: RequestSignal): AsyncGenerator<ReplyUpdate, void>;
}

type ConversationData = Omit<ConversationSnapshot, keyof ViewState>;

export class LiveConversation extends LiveView<ConversationData> implements ConversationView {
  readonly #source: Omit<Source, "signal">;
  readonly #realtime: Realtime;
  readonly #transcript = new Transcript();
  readonly #expecting = new Set<ReturnType<typeof setTimeout>>();
  #quiet?: QuietWatch;
  #deleted?: HubError;

  constructor(reads: ConversationReads, realtime: Realtime, pageSize?: number) {
    super(realtime, { conversationId: reads.conversationId, isAbridged: reads.isAbridged });
    this.#source = { reads, pageSize, isReceiving: () => realtime.isReceiving(reads) };
    this.#realtime = realtime;
  }

  readonly loadOlder = (): Promise<void> => {
    const cursor = this.#transcript.olderCursor;
    return this.fetch(async (signal) => {
      // Calls that overlap, as those of a scroll handler do, ask for the same page.
      if (cursor === this.#transcript.olderCursor) await this.#fetchOlder(signal);
    });
  };

  readonly readBefore = (offset: number, limit = this.#source.pageSize): Promise<MessagePage> =>
    this.#source.reads.page({ cursor: String(offset), limit });

  readonly loadOmitted = async (messageId: string): Promise<void> => {
    const message = this.#transcript.get(messageId);
    if (!message?.current.omitted) return;
    const size = message.current.omitted.bytes;
    await this.#transcript.extend(message, (maxBytes) => this.#source.reads.end(messageId, maxBytes, { size }));
    this.changed();
  };

  followReply(replyId: string, { signal }: RequestSignal = {}): AsyncGenerator<ReplyUpdate, void> {
    const { reads } = this.#source;
    if (reads.isAbridged)
      return new LiveConversation(reads.whole(), this.#realtime, 1).followReply(replyId, { signal });
    return new ReplyFollower((onChange) => this.#watchReply(replyId, onChange, signal));
  }

  /** Waits for the first message of the agent that names `prompt`, or that follows it and names none. */
  awaitAnswer(prompt: Message, { signal }: RequestSignal = {}): Promise<Message> {
    const isAnswer = ({ role, offset, replyTo = prompt.id }: Message): boolean =>
      role === "agent" && offset > prompt.offset && replyTo === prompt.id;
    let release = (): void => {};
    return new Promise<Message>((resolve, reject) => {
      const look = (): void => {
        const { conversation, messages, hasOlder, error } = this.getSnapshot();
        const answer = messages.find(isAnswer);
        if (signal?.aborted) reject(signal.reason);
        else if (this.closed) reject(new Error("the client was closed before the prompt was answered"));
        else if (isFinalRefusal(error)) reject(error);
        else if (conversation && conversation.historyGeneration > prompt.historyGeneration) {
          reject(new HubError("the conversation has been cleared", NOT_FOUND));
        } else if (this.#isGone(prompt)) {
          reject(new HubError(`the prompt is not in the conversation; ${WHY_GONE}`, NOT_FOUND));
        } else if (hasOlder && messages.every(({ offset }) => offset > prompt.offset)) this.loadOlder().catch(reject);
        else if (answer) resolve(answer);
        else if (messages.some((message) => message.id === prompt.id && isWithdrawn(message))) {
          reject(new HubError("the prompt was withdrawn before the agent began on it", { code: WITHDRAWN }));
        }
      };
      const unsubscribe = this.subscribe(look);
      signal?.addEventListener("abort", look);
      release = () => {
        signal?.removeEventListener("abort", look);
        unsubscribe();
      };
      look();
    }).finally(() => release());
  }

  protected override started(life: AbortSignal): void {
    life.addEventListener("abort", () => {
      for (const timer of this.#expecting) clearTimeout(timer);
      this.#expecting.clear();
    });
    this.#quiet = new QuietWatch({
      life,
      isAwaiting: () => this.isAwaiting(),
      check: () => isFinalRefusal(this.error) || this.#source.isReceiving() || this.check(),
    });
  }

  protected override isAwaiting(): boolean {
    return this.#transcript.streaming.size > 0 || this.#transcript.messages().at(-1)?.role === "user";
  }

  protected override doubt(): void {
    this.#transcript.doubt();
    this.#deleted = undefined;
  }

  protected override expect(messageId: string): void {
    const isMissing = (): boolean => !this.#transcript.get(messageId);
    if (!isMissing()) return;
    const timer = setTimeout(() => this.#expecting.delete(timer) && isMissing() && this.check(), SENT_GRACE_MS);
    this.#expecting.add(timer);
  }

  protected async refresh(signal: AbortSignal): Promise<void> {
    const transcript = this.#transcript;
    const before = transcript.messages();
    try {
      if (this.#deleted) throw this.#deleted;
      await catchUp(transcript, { ...this.#source, signal });
    } catch (error) {
      if (error instanceof HubError && error.code === "not_found") transcript.empty();
      throw error;
    }
    if (transcript.messages() !== before) this.#quiet?.heard();
  }

  protected apply(event: RealtimeEvent): Effect {
    const transcript = this.#transcript;
    if (event.type === "conversation.deleted") {
      this.#deleted = new HubError("the conversation has been deleted", NOT_FOUND);
      transcript.empty();
      this.fail(this.#deleted);
      return "changed";
    }
    if (this.#deleted) return "none";
    const effect = transcript.apply(event);
    if (effect !== "changed") return effect;
    this.#quiet?.heard();
    // After a clear, only the store knows what has been sent since.
    if (transcript.latestOffset === undefined) this.check();
    return effect;
  }

  protected data(): ConversationData {
    const transcript = this.#transcript;
    const { conversation, olderCursor } = transcript;
    return { conversation, messages: transcript.messages(), hasOlder: olderCursor !== undefined };
  }

  #isGone({ id, offset }: Message): boolean {
    const first = this.#transcript.messages()[0];
    const isInRange = this.#transcript.olderCursor === undefined || (first !== undefined && first.offset <= offset);
    return this.#transcript.latestOffset !== undefined && isInRange && !this.#transcript.get(id);
  }

  #watchReply(replyId: string, onChange: () => void, signal?: AbortSignal): FollowedReply {
    const unsubscribe = this.subscribe(onChange);
    signal?.addEventListener("abort", onChange);
    const search = { done: false, timer: setTimeout(() => this.#search(replyId, search), SENT_GRACE_MS) };
    let reader: ReplyReader | undefined;
    return {
      read: () => {
        signal?.throwIfAborted();
        const message = reader?.message ?? this.#transcript.get(replyId);
        reader ??= message && new ReplyReader(message);
        const updates = reader?.read() ?? [];
        if (updates.length > 0) return updates;
        if (this.closed) throw new Error("the client was closed before the reply had ended");
        if (isFinalRefusal(this.error)) throw this.error;
        if (reader ? this.#transcript.get(replyId) !== message : search.done) {
          throw new HubError(`reply ${replyId} is not in the conversation; ${WHY_GONE}`, NOT_FOUND);
        }
        return updates;
      },
      close() {
        search.done = true;
        clearTimeout(search.timer);
        reader?.close();
        signal?.removeEventListener("abort", onChange);
        unsubscribe();
      },
    };
  }

  async #fetchOlder(signal: AbortSignal, limit = this.#source.pageSize): Promise<void> {
    const transcript = this.#transcript;
    const cursor = transcript.olderCursor;
    if (cursor === undefined) return;
    transcript.addOlder(await this.#source.reads.page({ cursor, limit, signal }));
    if (transcript.latestOffset === undefined) this.check();
  }

  /** Looks for a message that no event and no first page has brought. */
  #search(id: string, search: { done: boolean; timer: ReturnType<typeof setTimeout> }): void {
    const find = (): LiveMessage | undefined => this.#transcript.get(id);
    if (search.done || find()) return;
    this.fetch(async (signal) => {
      if (!find()) await this.refresh(signal);
      // A view that follows one reply has the smallest pages, and must not walk a long history in those.
      for (let limit = 2; !find() && this.#transcript.olderCursor !== undefined; limit *= 2) {
        await this.#fetchOlder(signal, Math.min(limit, LIMITS.pageSize));
      }
      search.done = true;
    }).catch(() => {
      this.check();
      if (!search.done) search.timer = setTimeout(() => this.#search(id, search), SENT_GRACE_MS);
    });
  }
}

const WHY_GONE = "it may have been cleared, superseded by an edit, or lost when a backup was restored";

const NOT_FOUND = { code: "not_found", status: 404 };
