// Decides which of a reply's blocks are drawn, and folds each run of finished tool calls into one step.

import { type Approval, type Block, type Message, messageBlocks, type ToolCall } from "../../client/index.js";
import { fieldsOf, textOf } from "../parts/part-fields.js";

export type CallBlock = Extract<Block, { type: "part" }> & { tool: ToolCall };

/** A block with what it takes from the others. */
export type Step = Block & {
  /** Of a text that is code. */
  language?: string;
  /** The call that an approval is for. */
  call?: CallBlock;
  /** The row of parts in which a thought has streamed. */
  thought?: unknown[];
};

/** Finished calls, and the thoughts between them. */
export interface Run {
  type: "run";
  key: string;
  steps: Step[];
}

export const isCall = <Any extends Block>(block: Any): block is Any & CallBlock =>
  block.type === "part" && block.tool !== undefined;

const partOf = (block?: Block): Record<string, unknown> => fieldsOf(block?.type === "part" && block.part);

/** Whether a part is an empty text, which an adapter writes to mark a place, or in place of what it takes back. */
export const isBlank = (part: unknown): boolean => fieldsOf(part).type === "text" && fieldsOf(part).text === "";

function thoughtOf(block?: Block): string {
  const { type, text } = partOf(block);
  return type === "thinking" ? textOf(text) : "";
}

/** The language of the text that follows, if this part says that it is code. */
function languageAfter(block?: Block): string | undefined {
  const { type, kind, data } = partOf(block);
  return type === "custom" && kind === "code" ? textOf(fieldsOf(data).language) : undefined;
}

/** A call and its approval are one card: the approval's while it waits or if it is a question, and then the call's. */
const showsItsCall = ({ state, fields }: Approval): boolean => state === "pending" || fields !== undefined;

export function stepsOf(message: Message): Step[] {
  const blocks = messageBlocks(message);
  const calls = blocks.filter(isCall);
  const callAt = new Map<unknown, CallBlock>(calls.map((call) => [call.index, call]));
  const inCards = new Set(calls.flatMap(({ tool }) => [tool.resultIndex, ...tool.diffIndexes]));
  for (const block of blocks)
    if (block.type === "approval" && showsItsCall(block.approval)) inCards.add(block.callIndex);

  const steps: Step[] = [];
  for (const [index, block] of blocks.entries()) {
    const last = steps.at(-1);
    if (block.type === "text") {
      const language = languageAfter(blocks[index - 1]);
      if (language !== undefined || block.text.trim()) {
        const isCut = index === 0 && message.omitted?.bodyBytes;
        steps.push({ ...block, language, text: isCut ? withOpeningFence(block.text) : block.text });
      }
    } else if (block.type === "approval") {
      const call = callAt.get(block.callIndex);
      if (showsItsCall(block.approval)) steps.push({ ...block, call });
      else if (call?.tool.approval !== block.approval) steps.push(block);
    } else if (block.type === "steer") {
      if (block.steer.bodyOffset >= (message.omitted?.bodyBytes ?? 0)) steps.push(block);
    } else if (thoughtOf(block)) {
      if (last?.thought) last.thought.push(block.part);
      else steps.push({ ...block, thought: [block.part] });
    } else if (!isBlank(partOf(block))) {
      const awaitsItsCall = partOf(block).type === "tool_output" && message.omitted?.parts;
      if (!inCards.has(block.index) && !awaitsItsCall && languageAfter(block) === undefined) steps.push(block);
    }
  }
  return steps;
}

/** A text that lacks its beginning may start inside a code block, whose end would otherwise open one. */
function withOpeningFence(text: string): string {
  const [, fence, after] = /^(`{3,}|~{3,})(.*\n?.*)/m.exec(text) ?? [];
  return fence && !after?.trim() ? `${fence}\n${text}` : text;
}

const UNDER_WAY = ["pending", "waiting", "running"];

const isFoldable = (step: Step): boolean =>
  isCall(step) ? !UNDER_WAY.includes(step.tool.state) && !partOf(step).plan : step.thought !== undefined;

/** The steps with the keys in `apart` are not folded. */
export function foldRuns(steps: Step[], apart: Set<string | undefined>): (Step | Run)[] {
  const folded: (Step | Run)[] = [];
  let run: Step[] = [];
  function endRun(): void {
    if (run.filter(isCall).length > 1) folded.push({ type: "run", key: `run-${run[0]?.key}`, steps: run });
    else folded.push(...run);
    run = [];
  }
  for (const step of steps) {
    if (isFoldable(step) && !apart.has(step.key)) run.push(step);
    else {
      endRun();
      folded.push(step);
    }
  }
  endRun();
  return folded;
}
