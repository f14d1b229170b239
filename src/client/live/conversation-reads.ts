import { withDeadline } from "../../net/waiting.js";
import { EXTENSION_BYTES } from "../../protocol/abridged.js";
import type { ConversationHead, MessagePage } from "../../protocol/app-api.js";
import type { Message } from "../../protocol/message.js";
import { type Api, path } from "../api.js";
import type { DownloadOptions, PageOptions } from "../routes.js";

const WHOLE_WITHIN_MS = 500;

/** The requests of one conversation's view. */
export class ConversationReads {
  constructor(
    private readonly api: Api,
    readonly conversationId: string,
    readonly isAbridged = false,
  ) {}

  /** The same conversation, with whole messages. */
  whole(): ConversationReads {
    return new ConversationReads(this.api, this.conversationId);
  }

  page({ signal, ...query }: PageOptions): Promise<MessagePage> {
    const route = path`/conversations/${this.conversationId}/${this.isAbridged ? "abridged" : "messages"}`;
    return this.api.request("GET", route, { query, signal });
  }

  /** A page of what has changed. A reader must not see the start of a reply vanish if the link can bring all of it. */
  async changes(options: PageOptions): Promise<MessagePage> {
    const page = await this.page(options);
    const limit = { ms: WHOLE_WITHIN_MS, signal: options.signal, timeoutError: () => new Error("the link is slow") };
    const fuller = async (cut: Message): Promise<Message> => {
      if (!cut.omitted || cut.omitted.bytes > EXTENSION_BYTES) return cut;
      return withDeadline(limit, (signal) => this.end(cut.id, 2 * EXTENSION_BYTES, { signal })).catch(() => cut);
    };
    return { ...page, messages: await Promise.all(page.messages.map(fuller)) };
  }

  /** With the stamps of the messages at `offsets`. */
  head(offsets: number[], signal: AbortSignal): Promise<ConversationHead> {
    const query = { stamps: offsets.join() };
    return this.api.request("GET", path`/conversations/${this.conversationId}/head`, { query, signal });
  }

  /** The end of a message, in about `maxBytes`. */
  end(messageId: string, maxBytes: number, options?: DownloadOptions): Promise<Message> {
    const route = path`/conversations/${this.conversationId}/abridged/${messageId}`;
    return this.api.request("GET", route, { ...options, query: { maxBytes } });
  }
}
