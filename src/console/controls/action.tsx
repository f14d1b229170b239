import { type ReactNode, useCallback, useState } from "react";
import { messageOf } from "../../client/index.js";

/** Something that a person has set off, and how it went. */
export interface Action {
  /** Never rejects: a failure becomes `problem`. */
  run(work: () => Promise<unknown>): Promise<void>;
  isBusy: boolean;
  problem?: string;
}

/** Keeps track of a request that a button makes. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ isBusy: false });
  const run = useCallback(async (work: () => Promise<unknown>) => {
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, problem: messageOf(error) });
    }
  }, []);
  return { ...state, run };
}

/** What has gone wrong, if anything. */
export function Problem({ text }: { text?: string }): ReactNode {
  if (!text) return null;
  return (
    <p className="problem" role="alert">
      {text.charAt(0).toUpperCase() + text.slice(1)}
    </p>
  );
}
