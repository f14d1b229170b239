import type { TextStreamPart, ToolSet } from "ai";

/**
 * An `experimental_transform` for a `streamText` with `streamRetries`. It puts a `reset-step` before each retry, so
 * that `pipeToReply` takes the failed attempt back at once, and not only when the stream has ended.
 */
export function markRetries<Tools extends ToolSet>(): TransformStream<TextStreamPart<Tools>, TextStreamPart<Tools>> {
  let isFirst = true;
  return new TransformStream({
    transform(part, controller) {
      // `streamText` makes its transforms anew for each retry, and only the stream's very first part is `start`.
      if (isFirst && part.type !== "start") controller.enqueue({ type: "reset-step" } as unknown as typeof part);
      isFirst = false;
      controller.enqueue(part);
    },
  });
}
