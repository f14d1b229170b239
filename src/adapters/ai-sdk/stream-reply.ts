import { asSchema, type UIMessageChunk, uiMessageChunkSchema } from "ai";
import type { ConversationView } from "../../client/index.js";
import { UiChunks } from "./ui-chunks.js";

/** Empties the message. Version 6 of the AI SDK does not have it. */
const RESET = { type: "reset-step" } as unknown as UIMessageChunk;

const canReset = async (): Promise<boolean> =>
  (await asSchema(uiMessageChunkSchema).validate?.(RESET))?.success === true;

/** Follows a reply to its end as UI chunks, and answers why it is not whole, if it is not. */
export async function* streamReply(
  view: ConversationView,
  replyId: string,
  signal: AbortSignal,
): AsyncGenerator<UIMessageChunk, string | undefined> {
  let chunks = new UiChunks(replyId);
  let unsubscribe: (() => void) | undefined;
  yield chunks.start();
  try {
    for (;;) {
      for await (const update of view.followReply(replyId, { signal })) {
        if (chunks.takesBack(update) && (await canReset())) {
          // It keeps the view loaded, so that starting again takes no request.
          unsubscribe ??= view.subscribe(() => {});
          break;
        }
        yield* chunks.of(update);
        if (update.type === "end") return chunks.failure;
      }
      yield RESET;
      chunks = new UiChunks(replyId);
    }
  } finally {
    unsubscribe?.();
  }
}
