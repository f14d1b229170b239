/** One Ctrl-C arrives twice under `npm start`: from the terminal, and again from npm. */
const SAME_PRESS_MS = 500;

/** Waits for `work`, or for a Ctrl-C that comes after the one that may have started it. */
export async function untilSecondInterrupt(work: Promise<unknown>): Promise<void> {
  const startedAt = performance.now();
  let onInterrupt = (): void => {};
  const interrupted = new Promise<void>((resolve) => {
    onInterrupt = () => void (performance.now() - startedAt > SAME_PRESS_MS && resolve());
  });
  process.on("SIGINT", onInterrupt);
  await Promise.race([work, interrupted]).finally(() => process.off("SIGINT", onInterrupt));
}
