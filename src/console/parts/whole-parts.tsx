import { LoaderCircle } from "lucide-react";
import { createContext, type ReactNode, use, useCallback, useEffect, useState } from "react";
import { isSummary, type PartSummary } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { formatBytes } from "../controls/file-view.js";
import { useNear } from "../controls/use-near.js";

/** Fetches whole parts of the message around this component, by their indexes and their size together. */
export const PartSource = createContext<(indexes: number[], size: number) => Promise<unknown[]>>(async () => []);

/** A whole part is kept for as long as its summary is. */
const wholes = new WeakMap<PartSummary, unknown>();

const isMissing = (part: unknown): part is PartSummary => isSummary(part) && !wholes.has(part);
const sizeOf = (parts: PartSummary[]): number => parts.reduce((sum, part) => sum + part.omitted.bytes, 0);
const wholeOf = (part: unknown): unknown => (isSummary(part) && wholes.has(part) ? wholes.get(part) : part);

/** Gives the function that turns any summaries among `parts` into whole parts. */
export function useLoadParts(): (parts: unknown[]) => Promise<unknown[]> {
  const fetchParts = use(PartSource);
  return useCallback(
    async (parts) => {
      const missing = parts.filter(isMissing);
      const fetched = await fetchParts(
        missing.map(({ omitted }) => omitted.index),
        sizeOf(missing),
      );
      for (const [at, summary] of missing.entries()) wholes.set(summary, fetched[at]);
      return parts.map(wholeOf);
    },
    [fetchParts],
  );
}

interface WholePartsProps {
  /** Any of them may be a summary. */
  parts: unknown[];
  /** Whether to load them at once, and not only when they come near the screen. */
  isUrgent?: boolean;
  /** What to show of them until then. */
  preview?: ReactNode;
  children(whole: unknown[]): ReactNode;
}

/** Draws parts once they are whole. While newer ones load, it goes on showing those that it has. */
export function WholeParts({ parts, isUrgent, preview, children }: WholePartsProps): ReactNode {
  const load = useLoadParts();
  const [isNear, ref] = useNear(isUrgent);
  const { run, isBusy, problem } = useAction();
  const [shown, setShown] = useState<unknown[]>();
  const missing = parts.filter(isMissing);
  const whole = missing.length === 0 ? parts.map(wholeOf) : undefined;
  if (whole && (whole.length !== shown?.length || whole.some((part, at) => part !== shown[at]))) setShown(whole);
  const fetchMissing = (): Promise<void> => run(async () => setShown(await load(parts)));
  const isDue = !whole && (isNear || shown !== undefined) && !isBusy && !problem;
  useEffect(() => void (isDue && fetchMissing()));

  if (!whole && problem) {
    return (
      <div className="loading-part row">
        <Problem text={problem} />
        <Button onClick={fetchMissing}>Try again</Button>
      </div>
    );
  }
  const drawn = whole ?? shown;
  if (drawn) return children(drawn);
  return (
    <>
      {preview}
      <div ref={ref} className="loading-part row muted" role="status">
        <LoaderCircle className="spin" /> Loading {formatBytes(sizeOf(missing))}…
      </div>
    </>
  );
}
