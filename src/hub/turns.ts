/** Runs pieces of work one after another, for each key. */
export class Turns {
  private readonly last = new Map<string, Promise<unknown>>();

  take<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const done = (this.last.get(key)?.then(work, work) ?? work()).finally(() => {
      if (this.last.get(key) === done) this.last.delete(key);
    });
    this.last.set(key, done);
    return done;
  }
}
