/** What corking needs of a stream. */
interface Corkable {
  readonly writableCorked: number;
  cork(): void;
  uncork(): void;
}

const corked: Corkable[] = [];

function uncorkAll(): void {
  for (const stream of corked.splice(0)) stream.uncork();
}

/** Whatever is written to the stream from now until `process.nextTick` leaves in one system call. */
export function corkUntilNextTick(stream: Corkable): void {
  if (stream.writableCorked > 0) return;
  stream.cork();
  if (corked.push(stream) === 1) process.nextTick(uncorkAll);
}
