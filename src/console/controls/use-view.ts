import { useCallback, useSyncExternalStore } from "react";
import type { View } from "../../client/index.js";

const MAX_REST_MS = 250;

const nothing = (): undefined => undefined;

/** Runs `draw` at most once a frame, then rests for as long as that frame took, which leaves room for typing. */
function paced(draw: () => void): { ask(): void; stop(): void } {
  let frame = 0;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isAsked = false;
  let isBusy = false;

  function next(): void {
    isBusy = isAsked;
    if (!isAsked) return;
    frame = requestAnimationFrame(() => {
      const start = performance.now();
      isAsked = false;
      draw();
      // The outer timer fires when the frame has been laid out and painted.
      timer = setTimeout(() => {
        timer = setTimeout(next, Math.min(MAX_REST_MS, performance.now() - start));
      });
    });
  }

  return {
    ask() {
      isAsked = true;
      if (!isBusy) next();
    },
    stop() {
      cancelAnimationFrame(frame);
      clearTimeout(timer);
    },
  };
}

/** The snapshot of a live view. However fast it changes, it is drawn at most once a frame. */
export function useView<Snapshot>(view: View<Snapshot>): Snapshot;
export function useView<Snapshot>(view?: View<Snapshot>): Snapshot | undefined;
export function useView<Snapshot>(view?: View<Snapshot>): Snapshot | undefined {
  const subscribe = useCallback(
    (onChange: () => void) => {
      const pace = paced(onChange);
      const unsubscribe = view?.subscribe(pace.ask);
      return () => {
        pace.stop();
        unsubscribe?.();
      };
    },
    [view],
  );
  return useSyncExternalStore(subscribe, view?.getSnapshot ?? nothing);
}
