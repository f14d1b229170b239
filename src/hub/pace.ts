import { setImmediate as nextTurn } from "node:timers/promises";

/** Await it between the steps of one piece of long work. */
export type Pace = () => Promise<void> | undefined;

/** A `Pace` that lets the event loop turn whenever `sliceMs` have passed. */
export function paceOf(sliceMs: number): Pace {
  let start = performance.now();
  const restart = (): void => {
    start = performance.now();
  };
  return () => (performance.now() - start > sliceMs ? nextTurn().then(restart) : undefined);
}
