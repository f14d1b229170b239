import { constants } from "node:os";

const shutdown = new AbortController();

/** Aborts with the first signal that `shutdownSignal` hears, for the long waits of a command that is still starting. */
export const shuttingDown = shutdown.signal;

/**
 * Resolves at the first SIGINT, SIGTERM or one of `others`, so that the caller can end in good order.
 * A later one ends the process.
 */
export function shutdownSignal(...others: NodeJS.Signals[]): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    const onSignal = (signal: NodeJS.Signals): void => {
      firstAt ??= performance.now();
      // One Ctrl-C arrives twice under `npm start`: from the terminal, and again from npm.
      if (performance.now() - firstAt > 500) process.exit(exitCodeOf(signal));
      shutdown.abort();
      resolve(signal);
    };
    for (const signal of ["SIGINT", "SIGTERM", ...others]) process.on(signal, onSignal);
  });
}

/** What a shell reports for a process that a signal has ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
