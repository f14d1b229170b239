import { useCallback, useSyncExternalStore } from "react";
import type { View } from "../../client/index.js";

const nothing = (): undefined => undefined;

/** The snapshot of a live view. However fast it changes, it is drawn at most once a frame. */
export function useView<Snapshot>(view: View<Snapshot>): Snapshot;
export function useView<Snapshot>(view?: View<Snapshot>): Snapshot | undefined;
export function useView<Snapshot>(view?: View<Snapshot>): Snapshot | undefined {
  const subscribe = useCallback(
    (onChange: () => void) => {
      let frame: number | undefined;
      const unsubscribe = view?.subscribe(() => {
        frame ??= requestAnimationFrame(() => {
          frame = undefined;
          onChange();
        });
      });
      return () => {
        if (frame !== undefined) cancelAnimationFrame(frame);
        unsubscribe?.();
      };
    },
    [view],
  );
  return useSyncExternalStore(subscribe, view?.getSnapshot ?? nothing);
}
