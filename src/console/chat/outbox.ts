import { type Client, HubError, isFinalRefusal, messageOf } from "../../client/index.js";
import { openSavedWork } from "../storage/saved-work.js";
import { readDraftSettings } from "./draft.js";
import {
  copyFile,
  type Destination,
  type NewPrompt,
  newKey,
  placeOf,
  type SavedPrompt,
  type Unsent,
  unreadableFile,
} from "./unsent.js";

/** How often it tries again, and looks for prompts that a closed tab has left. */
const RETRY_MS = 3000;

/** An agent's next conversation, now that it has an id. */
type Begun = { agentId: string; creationKey: string; id: string };

/** What tabs tell each other: that a prompt is sent or discarded, or that a conversation has begun. */
type News = { gone: string } | { begun: Begun };

const askToStay = (event: Event): void => event.preventDefault();
const hasCode = (error: unknown, code: string): boolean => error instanceof HubError && error.code === code;

/** Whether the hub has said no, for good or until someone makes room. */
const isRefusal = (error: unknown): boolean =>
  isFinalRefusal(error) || hasCode(error, "queue_full") || hasCode(error, "store_full");

/**
 * Keeps prompts in the browser's storage until the hub has them, and sends each conversation's in the order in which
 * they were written. It works while it has a subscriber.
 */
export class Outbox {
  /** The key of the last prompt that was written in this tab. */
  lastAddedKey?: string;
  readonly #client: Client;
  readonly #saved = openSavedWork<SavedPrompt>("prompts");
  readonly #listeners = new Set<() => void>();
  readonly #beginListeners = new Set<(agentId: string, conversationId: string) => void>();
  /** The tries that are under way, by their prompt's key. */
  readonly #tries = new Map<string, AbortController>();
  /** The keys of the prompts that have failed since the last round of tries. */
  readonly #resting = new Set<string>();
  /** The keys of the prompts that are sent or discarded, which a slow read of the storage may still list. */
  readonly #gone = new Set<string>();
  /** The ids of the files that this tab has uploaded, by their prompt's key. */
  readonly #uploaded = new Map<string, string[]>();
  /** The key that creates an agent's next conversation, by the agent's id. */
  readonly #creationKeys = new Map<string, string>();
  #unsent: readonly Unsent[] = [];
  #running?: { timer: ReturnType<typeof setInterval>; otherTabs: BroadcastChannel };

  constructor(client: Client) {
    this.#client = client;
  }

  readonly getSnapshot = (): readonly Unsent[] => this.#unsent;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    if (!this.#running) {
      const otherTabs = new BroadcastChannel("waggle.outbox");
      otherTabs.onmessage = ({ data }) => this.#hear(data);
      this.#running = { otherTabs, timer: setInterval(() => this.#tryAll(), RETRY_MS) };
      void this.#tryAll();
    }
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#running?.timer);
      this.#running?.otherTabs.close();
      this.#running = undefined;
    };
  };

  /** Tells `listener` when an agent's next conversation has been created. Answers how to stop. */
  onBegin(listener: (agentId: string, conversationId: string) => void): () => void {
    this.#beginListeners.add(listener);
    return () => this.#beginListeners.delete(listener);
  }

  /** An agent's next conversation. It is the same one until the hub has confirmed that it is created. */
  nextConversation(agentId: string): Extract<Destination, { agentId: string }> {
    const to = this.#unsent.find(({ to }) => placeOf(to) === agentId)?.to;
    if (to && "agentId" in to) return to;
    const creationKey = this.#creationKeys.get(agentId) ?? newKey();
    this.#creationKeys.set(agentId, creationKey);
    return { agentId, creationKey, settings: readDraftSettings(agentId) };
  }

  /** The hub may have created it unheard, and it may be in use by the time that a new one is wanted. */
  forgetNextConversation(agentId: string): void {
    this.#creationKeys.delete(agentId);
  }

  /** Creates the conversation if it has not begun, and answers its id. */
  async begin(to: Destination, signal?: AbortSignal): Promise<string> {
    if ("conversationId" in to) return to.conversationId;
    const { agentId, creationKey, settings } = to;
    const { id } = await this.#client.createConversation(agentId, { idempotencyKey: creationKey, settings, signal });
    this.#announce({ begun: { agentId, creationKey, id } });
    return id;
  }

  async add(to: Destination, { text, files = [], attachmentIds = [], steer }: NewPrompt): Promise<void> {
    const key = newKey();
    this.lastAddedKey = key;
    this.#set([...this.#unsent, { key, to, text, files: [], attachmentIds, steer, kept: "copying" }]);
    await this.#save(key, { files: await Promise.all(files.map(copyFile)), kept: "in-memory" });
  }

  /** Tries again now, without the file that could not be read, if there is one. */
  retry(prompt: Unsent): void {
    const unreadable = unreadableFile(prompt);
    const files = prompt.files.filter((file) => file !== unreadable);
    this.#resting.delete(prompt.key);
    if (!prompt.text.trim() && files.length + prompt.attachmentIds.length === 0) this.remove(prompt);
    else void this.#save(prompt.key, { files, problem: undefined, isRefused: false });
  }

  /** Forgets a prompt, in every tab. */
  remove({ key }: Unsent): void {
    this.#announce({ gone: key });
  }

  #announce(news: News): void {
    this.#running?.otherTabs.postMessage(news);
    this.#hear(news);
  }

  #hear(news: News): void {
    if ("gone" in news) this.#drop(news.gone);
    else this.#moveInto(news.begun);
  }

  #moveInto({ agentId, creationKey, id }: Begun): void {
    const moved = this.#unsent.filter(({ to }) => "creationKey" in to && to.creationKey === creationKey);
    if (moved.length === 0 && this.#creationKeys.get(agentId) !== creationKey) return;
    this.#creationKeys.delete(agentId);
    // All at once, or the second would be first in line for a moment.
    this.#set(
      this.#unsent.map((prompt) => (moved.includes(prompt) ? { ...prompt, to: { conversationId: id } } : prompt)),
    );
    for (const { key } of moved) void this.#save(key, {});
    for (const listener of this.#beginListeners) listener(agentId, id);
  }

  #drop(key: string): void {
    // Every tab removes it, since this one may have saved it again before it heard.
    void this.#saved.remove(key);
    this.#gone.add(key);
    this.#uploaded.delete(key);
    this.#tries.get(key)?.abort();
    this.#set(this.#unsent.filter((prompt) => prompt.key !== key));
  }

  #change(key: string, change: Partial<Unsent>): void {
    this.#set(this.#unsent.map((prompt) => (prompt.key === key ? { ...prompt, ...change } : prompt)));
  }

  async #save(key: string, change: Partial<Unsent>): Promise<void> {
    this.#change(key, change);
    const prompt = this.#unsent.find((prompt) => prompt.key === key);
    if (!prompt || prompt.kept === "copying") return;
    const { to, text, files, attachmentIds, steer } = prompt;
    if (await this.#saved.put(key, { to, text, files, attachmentIds, steer })) this.#change(key, { kept: "saved" });
  }

  async #tryAll(): Promise<void> {
    const records = await this.#saved.list();
    const known = new Set(this.#unsent.map(({ key }) => key));
    const found = records
      .filter(({ key }) => !known.has(key) && !this.#gone.has(key))
      .map(({ key, value }): Unsent => ({ ...value, key, kept: "saved" }));
    if (found.length + this.#unsent.length === 0) return;
    this.#resting.clear();
    this.#set([...this.#unsent, ...found].sort((a, b) => (a.key < b.key ? -1 : 1)));
  }

  #set(unsent: readonly Unsent[]): void {
    this.#unsent = unsent;
    if (unsent.some(({ kept }) => kept !== "saved")) addEventListener("beforeunload", askToStay);
    else removeEventListener("beforeunload", askToStay);
    for (const listener of this.#listeners) listener();
    if (!this.#running) return;
    for (const prompt of unsent) {
      const { key, to, kept, isRefused } = prompt;
      const isFirst = prompt === unsent.find((other) => placeOf(other.to) === placeOf(to));
      const isReady = kept !== "copying" && !isRefused && !unreadableFile(prompt);
      if (isFirst && isReady && !this.#tries.has(key) && !this.#resting.has(key)) void this.#try(prompt);
    }
  }

  async #try(prompt: Unsent): Promise<void> {
    const { key } = prompt;
    const trying = new AbortController();
    const { signal } = trying;
    this.#tries.set(key, trying);
    try {
      const send = (): Promise<void> => this.#send(prompt, signal);
      // The key alone keeps two tabs from doubling a prompt. The lock spares uploading its files twice.
      await (prompt.files.length > 0 && navigator.locks ? navigator.locks.request(key, { signal }, send) : send());
      this.remove(prompt);
    } catch (error) {
      this.#resting.add(key);
      this.#change(key, { problem: messageOf(error), isRefused: isRefusal(error) });
    } finally {
      this.#tries.delete(key);
    }
  }

  /** Returns once there is nothing left to do for the prompt. */
  async #send({ key, to, text, files, attachmentIds, steer }: Unsent, signal: AbortSignal): Promise<void> {
    const conversationId = await this.begin(to, signal);
    const uploaded = this.#uploaded.get(key) ?? [];
    this.#uploaded.set(key, uploaded);
    try {
      for (const { name, bytes } of files.slice(uploaded.length)) {
        uploaded.push((await this.#client.uploadAttachment(conversationId, bytes as Blob, { name, signal })).id);
      }
      const options = { attachmentIds: [...attachmentIds, ...uploaded], steer, idempotencyKey: key, signal };
      await this.#client.send(conversationId, text, options);
    } catch (error) {
      // Another tab, or this one before a reload, has sent it with uploads of its own.
      if (hasCode(error, "idempotency_conflict")) return;
      if (!hasCode(error, "not_found")) throw error;
      // A clear has removed the uploads, or the conversation has been deleted and its prompts go with it.
      this.#uploaded.delete(key);
      if (!hasCode(await this.#client.getHead(conversationId).catch((cause) => cause), "not_found")) throw error;
    }
  }
}
