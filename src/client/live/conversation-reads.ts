import type { ConversationHead, MessagePage } from "../../protocol/app-api.js";
import type { Message } from "../../protocol/message.js";
import { type Api, path } from "../api.js";
import type { PageOptions } from "../routes.js";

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

  /** With the stamps of the messages at `offsets`. */
  head(offsets: number[], signal: AbortSignal): Promise<ConversationHead> {
    const query = { stamps: offsets.join() };
    return this.api.request("GET", path`/conversations/${this.conversationId}/head`, { query, signal });
  }

  /** The end of a message, in about `maxBytes`. */
  end(messageId: string, maxBytes: number): Promise<Message> {
    const route = path`/conversations/${this.conversationId}/abridged/${messageId}`;
    return this.api.request("GET", route, { query: { maxBytes } });
  }
}
