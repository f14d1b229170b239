import { type Client, messageOf } from "../../client/index.js";

/** What a person has written and attached. */
export interface NewPrompt {
  text: string;
  files?: File[];
  /** Files that the hub already has. */
  attachmentIds?: string[];
}

/** A prompt that the hub has not confirmed yet. */
export interface Unsent extends Required<NewPrompt> {
  /** Its idempotency key: another try never stores it twice. */
  key: string;
  conversationId: string;
  problem?: string;
}

const askToStay = (event: Event): void => event.preventDefault();

/** Sends each conversation's prompts in the order in which they were written, and keeps those that fail. */
export class Outbox {
  readonly #client: Client;
  readonly #listeners = new Set<() => void>();
  readonly #busyConversations = new Set<string>();
  #unsent: readonly Unsent[] = [];

  constructor(client: Client) {
    this.#client = client;
  }

  readonly getSnapshot = (): readonly Unsent[] => this.#unsent;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  add(conversationId: string, { text, files = [], attachmentIds = [] }: NewPrompt): void {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#set([...this.#unsent, { key, conversationId, text, files: [...files], attachmentIds: [...attachmentIds] }]);
  }

  retry(prompt: Unsent): void {
    this.#mark(prompt, undefined);
  }

  remove({ key }: Unsent): void {
    this.#set(this.#unsent.filter((prompt) => prompt.key !== key));
  }

  #mark({ key }: Unsent, problem?: string): void {
    this.#set(this.#unsent.map((prompt) => (prompt.key === key ? { ...prompt, problem } : prompt)));
  }

  #set(unsent: readonly Unsent[]): void {
    this.#unsent = unsent;
    if (unsent.length > 0) addEventListener("beforeunload", askToStay);
    else removeEventListener("beforeunload", askToStay);
    for (const listener of this.#listeners) listener();
    for (const prompt of unsent) {
      const isFirst = prompt === unsent.find(({ conversationId }) => conversationId === prompt.conversationId);
      if (isFirst && !prompt.problem && !this.#busyConversations.has(prompt.conversationId)) void this.#send(prompt);
    }
  }

  async #send(prompt: Unsent): Promise<void> {
    const { conversationId, text, files, attachmentIds, key } = prompt;
    this.#busyConversations.add(conversationId);
    let problem: string | undefined;
    try {
      // A file moves from one list to the other, so that another try does not upload it again.
      for (let [file] = files; file; [file] = files) {
        attachmentIds.push((await this.#client.uploadAttachment(conversationId, file)).id);
        files.shift();
      }
      await this.#client.send(conversationId, text, { attachmentIds, idempotencyKey: key });
    } catch (error) {
      problem = messageOf(error);
    }
    this.#busyConversations.delete(conversationId);
    if (problem === undefined) this.remove(prompt);
    else this.#mark(prompt, problem);
  }
}
