// What a reply's parts hold beyond what people see, so that the AI SDK's own message can be built from them again.

import type { ProviderMetadata } from "ai";
import type { Approval } from "../../client/index.js";
import type { TextPart } from "../../harness/index.js";
import type { ToolUse } from "../reply-parts.js";

/** Where a step starts, or where a model's text or reasoning ends. It is an empty text, which every viewer hides. */
export interface Boundary extends TextPart {
  boundary: "step-start" | "text-end" | "reasoning-end";
  providerMetadata?: ProviderMetadata;
}

/** What a call needs from a person or a page. `id` is that of the reply's approval or question that asks for it. */
export interface Need {
  kind: "approval" | "output";
  id: string;
  /** When the wait began, in milliseconds since 1970. A process that resumes the reply counts its timeout from then. */
  since?: number;
  /** What the AI SDK wants back with the answer, such as its signature of the input. */
  request?: { signature?: string; inputSchemaInput?: unknown; reason?: string };
}

/** A model's call of a tool. */
export interface ModelCall extends ToolUse {
  providerExecuted?: boolean;
  providerMetadata?: ProviderMetadata;
  resultProviderMetadata?: ProviderMetadata;
  toolMetadata?: ProviderMetadata[string];
  needs?: Need;
}

export const boundary = (kind: Boundary["boundary"], providerMetadata?: ProviderMetadata): Boundary => ({
  type: "text",
  text: "",
  boundary: kind,
  providerMetadata,
});

export const boundaryOf = (part: unknown): Boundary["boundary"] | undefined =>
  Object(part).type === "text" ? Object(part).boundary : undefined;

/** The calls among a reply's parts, each with its index. */
export const callsIn = (parts: unknown[]): { index: number; use: ModelCall }[] =>
  parts.flatMap((part, index) => (Object(part).type === "tool_use" ? { index, use: part as ModelCall } : []));

export const isAllowed = ({ options, optionId }: Approval): boolean =>
  options.some(({ id, kind }) => id === optionId && kind.startsWith("allow"));

/** Whether a reply has asked all that its calls need, has stored what it was given, and still lacks an answer. */
export function lacksAnswers(calls: { use: ModelCall; approval?: Approval; hasResult: boolean }[]): boolean {
  const open = calls.filter(({ use, hasResult }) => use.needs && !hasResult);
  const isPending = ({ approval }: (typeof calls)[number]): boolean => approval?.state === "pending";
  return (
    open.some(isPending) &&
    open.every((call) => isPending(call) || (call.approval && call.use.needs?.kind === "approval"))
  );
}
