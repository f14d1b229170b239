// Ranges of one client's clock, as a flat list: start, end, start, end. They are in order and do not overlap.

export type Ranges = number[];

/** How many numbers of a sorted list are at most `value`. */
export function countUpTo(sorted: number[], value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Whether `clock` is in a range, and the clock up to which that stays so. */
export function stretchAt(ranges: Ranges, clock: number): { isInside: boolean; end: number } {
  const index = countUpTo(ranges, clock);
  return { isInside: index % 2 === 1, end: ranges[index] ?? Infinity };
}

/** Adds ranges that overlap none of `ranges`. It moves only those that come after the first new one. */
export function addRanges(ranges: Ranges, added: Ranges): void {
  let old = ranges.length - 1;
  for (const bound of added) ranges.push(bound);
  for (let next = added.length - 1, at = ranges.length - 1; next >= 0; at--) {
    const isOld = old >= 0 && (ranges[old] as number) > (added[next] as number);
    ranges[at] = (isOld ? ranges[old--] : added[next--]) as number;
  }
}

/** Adds a range that starts no earlier than the last one ends, as part of that one if they touch. */
export function appendRange(ranges: Ranges, start: number, end: number): void {
  if (ranges.at(-1) === start) ranges[ranges.length - 1] = end;
  else ranges.push(start, end);
}
