import { constants } from "node:os";

/** Resolves at the first SIGINT or SIGTERM, so that the caller can end in good order. A later one ends the process. */
export function shutdownSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    const onSignal = (signal: "SIGINT" | "SIGTERM"): void => {
      firstAt ??= performance.now();
      // One Ctrl-C arrives twice under `npm start`: from the terminal, and again from npm.
      if (performance.now() - firstAt > 500) process.exit(exitCodeOf(signal));
      resolve(signal);
    };
    process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  });
}

/** What a shell reports for a process that a signal has ended. */
export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
