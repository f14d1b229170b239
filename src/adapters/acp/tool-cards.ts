// A tool call as the fields of its parts, with each fact in one of them.

import { isDeepStrictEqual } from "node:util";
import type { ToolChange } from "../reply-parts.js";
import { outputOf } from "./content-parts.js";
import type { ToolCall } from "./tool-calls.js";

const STATES = { pending: "pending", in_progress: "running", completed: "completed", failed: "failed" } as const;
const KINDS_WITH_A_FILE = ["read", "edit", "delete"];

const asText = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

export function cardOf(call: ToolCall, cwd: string | undefined): ToolChange {
  const { kind, status, rawInput, locations } = call;
  const input = Object(rawInput);
  // An MCP tool may well have arguments of these names.
  const command = kind === "execute" ? asText(input.command) : undefined;
  const plan = kind === "switch_mode" ? asText(input.plan) : undefined;
  const description = command && asText(input.description);
  const needless = {
    ...(command && { description, cwd, is_background: false }),
    // OpenCode repeats its diff as a patch.
    ...(call.diffs.length > 0 && { replace_all: false, diff: input.diff, filepath: call.diffs[0]?.path }),
  };
  return {
    name: call.name ?? asText(call._meta?.toolName) ?? (kind === "switch_mode" ? call.title : kind) ?? undefined,
    title: description ?? call.title ?? undefined,
    kind: kind === "switch_mode" ? "other" : (kind ?? undefined),
    command,
    plan,
    path: KINDS_WITH_A_FILE.includes(kind ?? "") && locations?.length === 1 ? locations[0]?.path : undefined,
    arguments: Object.keys(needless).length > 0 && rawInput ? without(input, needless) : rawInput,
    state: STATES[status],
    output: status === "pending" ? undefined : resultOf(call),
    exitCode: call.exitCode,
  };
}

function without(input: object, needless: Record<string, unknown>): object {
  return Object.fromEntries(Object.entries(input).filter(([name, value]) => needless[name] !== value));
}

function resultOf({ content, rawOutput, newOutput, exitCode }: ToolCall): unknown {
  if (newOutput !== undefined || isDeepStrictEqual(rawOutput, { exit_code: exitCode })) return undefined;
  // Qwen's content is the report for its model, which repeats the command.
  if (Object(rawOutput).type === "shell_result") return Object(rawOutput).text;
  // Raw output would only repeat what the content shows.
  return content.some(({ type }) => type !== "terminal") ? outputOf(content) : rawOutput;
}
