import { giveWay, Steps } from "../../protocol/slices.js";
import { appendRange, stretchAt } from "./ranges.js";
import { KIND } from "./struct-content.js";
import { StructLog } from "./struct-log.js";
import { emptied, joinStructs, kindOf, type Struct, splitStruct } from "./structs.js";

/**
 * A log that gives peers the same document, without deleted content and with neighbours joined. A deleted type loses
 * its kind, so the new log collects everything in it.
 */
export async function compacted(log: StructLog): Promise<StructLog> {
  const result = new StructLog();
  const steps = new Steps();
  /** The struct before this one, which may still grow. */
  let last: Struct | undefined;
  for (let position = 0; position < log.length; position++) {
    const { deleted } = log.writerAt(position);
    const parent = log.parentAt(position);
    let rest: Struct | undefined = log.structAt(position);
    const isOrphan = parent >= 0 && stretchAt(log.writerAt(parent).deleted, log.clocksAt(parent)[0]).isInside;
    if (isOrphan || kindOf(rest) === KIND.collected) rest = emptied(rest, KIND.collected);
    while (rest) {
      const { isInside, end } = stretchAt(kindOf(rest) === KIND.collected ? [] : deleted, rest.clock);
      const parts: Struct[] = end < rest.clock + rest.length ? splitStruct(rest, end - rest.clock) : [rest];
      const struct = isInside ? emptied(parts[0] as Struct, KIND.deleted) : (parts[0] as Struct);
      const joined: Struct | undefined = last && joinStructs(last, struct);
      if (last && !joined) result.add(last, true);
      last = joined ?? struct;
      rest = parts[1];
      if (steps.add(last.body.length)) await giveWay();
    }
  }
  if (last) result.add(last, true);
  for (const writer of result.writers.values()) {
    const ranges = log.writers.get(writer.client)?.deleted ?? [];
    for (let at = 0; at < ranges.length; at += 2) {
      appendRange(writer.deleted, ranges[at] as number, ranges[at + 1] as number);
      if (steps.add()) await giveWay();
    }
    result.ranges += writer.deleted.length / 2;
  }
  return result;
}
