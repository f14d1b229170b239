const FIRST_DELAY_MS = 100;

/** The wait before try number `attempt + 1`. It doubles up to `maxMs`; half of it is random, so crowds spread out. */
export function backoffMs(attempt: number, maxMs: number): number {
  const ceiling = Math.min(maxMs, FIRST_DELAY_MS * 2 ** (attempt - 1));
  return (ceiling * (1 + Math.random())) / 2;
}
