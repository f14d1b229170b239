// What a resumed reply already holds, as the messages that let its model go on from there.

import type { AssistantContent, JSONValue, ModelMessage, ToolResultPart } from "ai";
import { messageBlocks, type ToolCall } from "../../client/index.js";
import type { StoredReply, ToolResultPart as StoredResult, ToolUsePart } from "../../harness/index.js";

const INTERRUPTED = "A restart interrupted this call. It may or may not have taken effect.";
/** Some providers refuse a request that ends with the model's own text, and others would answer it from the start. */
const GO_ON = "A restart cut your answer off. Go on from exactly where it ends, and repeat nothing.";

interface Step {
  said: Exclude<AssistantContent, string>;
  results: ToolResultPart[];
  /** The prompt that was sent into the reply after this step. */
  steer?: string;
}

export function storedSteps(stored: StoredReply): ModelMessage[] {
  const steps: Step[] = [];
  for (const block of messageBlocks({ ...stored, state: "failed" })) {
    const last = steps.at(-1);
    const goesOn = last && last.steer === undefined && (block.type !== "text" || last.results.length === 0);
    const step: Step = goesOn ? last : { said: [], results: [] };
    if (step !== last) steps.push(step);
    if (block.type === "text") step.said.push({ type: "text", text: block.text });
    if (block.type === "steer") step.steer = block.steer.text;
    if (block.type !== "part" || !block.tool) continue;
    const { id: toolCallId, name: toolName, arguments: input = {} } = block.part as ToolUsePart;
    step.said.push({ type: "tool-call", toolCallId, toolName, input });
    step.results.push({ type: "tool-result", toolCallId, toolName, output: outputOf(block.tool, stored) });
  }
  const messages = steps.flatMap(({ said, results, steer = "" }): ModelMessage[] => [
    { role: "assistant", content: said },
    { role: "tool", content: results },
    { role: "user", content: steer },
  ]);
  const written = messages.filter(({ content }) => content.length > 0);
  return written.at(-1)?.role === "assistant" ? [...written, { role: "user", content: GO_ON }] : written;
}

function outputOf({ state, resultIndex = -1 }: ToolCall, { parts }: StoredReply): ToolResultPart["output"] {
  if (state === "unfinished") return { type: "error-text", value: INTERRUPTED };
  const value = ((parts[resultIndex] as StoredResult | undefined)?.content ?? null) as JSONValue;
  if (state !== "completed") return { type: "error-json", value };
  return typeof value === "string" ? { type: "text", value } : { type: "json", value };
}
