/** A writer that works as Waggle's does: one `send` is in flight, and what gathers meanwhile goes with the next. */
export function oneInFlight(send, close) {
  let [unsent, sending] = ["", undefined];
  async function sendAll() {
    // Chunks of one synchronous run share a send.
    await undefined;
    while (unsent) {
      const text = unsent;
      unsent = "";
      await send(text);
    }
    sending = undefined;
  }
  return {
    write(chunk) {
      unsent += chunk;
      sending ??= sendAll();
    },
    async end() {
      await sending;
      await close();
    },
  };
}
