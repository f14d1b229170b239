import type { ReplyUpdate } from "./reply-reader.js";

/** A reply that is being watched. */
export interface FollowedReply {
  /** What has happened since the last call. It throws if nothing more can come. */
  read(): ReplyUpdate[];
  close(): void;
}

/** Yields a reply's updates up to its end. `watch` runs at the first `next`. */
export function followUpdates(watch: (onChange: () => void) => FollowedReply): AsyncGenerator<ReplyUpdate, void> {
  let wake = (): void => {};
  let isLeft = false;

  async function* follow(): AsyncGenerator<ReplyUpdate, void> {
    const reply = watch(() => wake());
    try {
      while (!isLeft) {
        const updates = reply.read();
        if (updates.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        for (const update of updates) {
          if (update.type === "end") {
            // A caller may stop here without leaving the generator.
            isLeft = true;
            reply.close();
          }
          yield update;
        }
      }
    } finally {
      reply.close();
    }
  }

  const updates = follow();
  const leave = updates.return.bind(updates);
  // By itself, `return` would wait behind a `next` that is waiting for the agent.
  updates.return = (value) => {
    isLeft = true;
    wake();
    return leave(value);
  };
  return updates;
}
