import { asSchema, type UIMessageChunk, uiMessageChunkSchema } from "ai";
import type { ConversationView } from "../../client/index.js";
import { metadataOf, UiChunks } from "./ui-chunks.js";

/** What a page has of a reply that has waited for it. */
export interface PageState {
  /** How many steps it shows. */
  steps: number;
  /** The requests that have their answers, which the view may not show yet. */
  answered: string[];
}

/** Empties the message's last step. Version 6 of the AI SDK does not have it. */
const RESET = { type: "reset-step" } as unknown as UIMessageChunk;

/** The chunks that change what a page has, and so can be sent to it again. */
const REPEATABLE = /^(tool-output-|tool-approval-response|data-|message-metadata|finish)/;

const canReset = async (): Promise<boolean> =>
  (await asSchema(uiMessageChunkSchema).validate?.(RESET))?.success === true;

/** Follows a reply as UI chunks, until it waits for the page or ends. `failure` is why it is not whole. */
export async function* streamReply(
  view: ConversationView,
  replyId: string,
  signal: AbortSignal,
  page?: PageState,
): AsyncGenerator<UIMessageChunk, { failure?: string; isWaiting?: boolean }> {
  let chunks = new UiChunks(replyId);
  // A reply is always followed from its start, and the page gets only the steps that it lacks.
  let stepsShown = page?.steps ?? 0;
  let firstLacking = page ? page.steps + 1 : 0;
  let step = 0;
  function isLacking({ type }: UIMessageChunk): boolean {
    if (type !== "start-step") return step >= firstLacking || REPEATABLE.test(type);
    if (++step <= stepsShown) return false;
    stepsShown = step;
    return true;
  }
  let annotations: unknown[] = [];
  function* newMetadata(): Generator<UIMessageChunk> {
    const message = view.getSnapshot().messages.find(({ id }) => id === replyId);
    if (!message || (message.metadata === annotations[0] && message.usage === annotations[1])) return;
    annotations = [message.metadata, message.usage];
    yield {
      type: "message-metadata",
      messageMetadata: metadataOf({ ...message, state: "streaming", stopReason: undefined }),
    };
  }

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
        for (const chunk of chunks.of(update)) if (isLacking(chunk)) yield chunk;
        if (update.type === "end") return { failure: chunks.failure };
        if (update.type === "text") continue;
        yield* newMetadata();
        if (chunks.isWaiting && !page?.answered.some((id) => chunks.isPending(id))) {
          yield { type: "finish", finishReason: "tool-calls" };
          return { isWaiting: true };
        }
      }
      // Steps that the page had from before are as the reply has them.
      if (stepsShown >= firstLacking) yield RESET;
      [chunks, firstLacking, step] = [new UiChunks(replyId), Math.max(firstLacking, stepsShown), 0];
    }
  } finally {
    unsubscribe?.();
  }
}
