import { useEffect, useState } from "react";
import { messageOf } from "../../client/index.js";

type Question<Value> = (signal: AbortSignal) => Promise<Value>;

/** Has neither a value nor a problem while it is on its way. */
export interface Answer<Value> {
  value?: Value;
  problem?: string;
  retry(): void;
}

/** Asks whenever `ask` changes, and never gives the answer to an earlier question. */
export function useAnswer<Value>(ask: Question<Value> | undefined): Answer<Value> {
  const [last, setLast] = useState<{ ask: Question<Value>; value?: Value; problem?: string }>();
  const answer = last?.ask === ask ? last : undefined;
  const isAnswered = answer !== undefined;
  useEffect(() => {
    if (!ask || isAnswered) return;
    const asking = new AbortController();
    ask(asking.signal)
      .then(
        (value) => ({ value }),
        (error: unknown) => ({ problem: messageOf(error) }),
      )
      .then((outcome) => asking.signal.aborted || setLast({ ask, ...outcome }));
    return () => asking.abort();
  }, [ask, isAnswered]);
  return { value: answer?.value, problem: answer?.problem, retry: () => setLast(undefined) };
}
