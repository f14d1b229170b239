// An agent sends its next patch as soon as it has the answer to the last. If a hub that is behind answered everyone at
// once, all those patches would go stale in its sockets. An agent that waits for its answer merges new text instead.

/** The answers in one pass of the event loop. A hub with time to spare starts the next pass at once. */
const ANSWERS_PER_PASS = 16;

/** Sends answers in order, a few in each pass of the event loop. */
export class AnswerTurns {
  private readonly waiting: (() => void)[] = [];
  private sentInPass = 0;

  send(answer: () => void): void {
    if (this.sentInPass === ANSWERS_PER_PASS) {
      this.waiting.push(answer);
      return;
    }
    if (this.sentInPass++ === 0) setImmediate(this.beginPass);
    answer();
  }

  private readonly beginPass = (): void => {
    this.sentInPass = 0;
    for (const answer of this.waiting.splice(0, ANSWERS_PER_PASS)) this.send(answer);
  };
}
