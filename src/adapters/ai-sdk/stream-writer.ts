// Writes what a model streams as a reply's text and parts.

import type { GeneratedFile, ProviderMetadata, TextStreamPart, ToolSet } from "ai";
// Not through the SDK's index, which does not load in a browser.
import { UserFacingError } from "../../harness/agent/user-facing-error.js";
import { ReplyParts, type ToolChange } from "../reply-parts.js";
import { boundary, callsIn, type ModelCall } from "./model-parts.js";
import type { StepLog } from "./step-log.js";

/** The parts of version 6, and those of version 7 that change a reply. */
export type StreamPart<Tools extends ToolSet> =
  | TextStreamPart<Tools>
  | { type: "reset-step" }
  | { type: "reasoning-file"; file: GeneratedFile; providerMetadata?: ProviderMetadata };

type CallChange = ToolChange & Partial<Omit<ModelCall, "id">>;

export class StreamWriter {
  #parts: ReplyParts;
  /** The newest provider metadata of each text and reasoning that has not ended. */
  readonly #stretches = new Map<string, ProviderMetadata | undefined>();
  /** By the model's id for it, each call that nothing has answered and that the provider does not run by itself. */
  readonly #unanswered = new Map<string, ModelCall>();

  /** `earlier` are the parts that the reply had before this stream, which may bring the results of their calls. */
  constructor(
    private readonly log: StepLog,
    private readonly earlier: unknown[],
  ) {
    this.#parts = this.#newParts(isJustAnswered);
  }

  get unanswered(): ModelCall[] {
    return [...this.#unanswered.values()];
  }

  endTools(how: { isCutShort: boolean }): void {
    this.#parts.endTools(how);
  }

  write<Tools extends ToolSet>(event: StreamPart<Tools>): unknown {
    const parts = this.#parts;
    switch (event.type) {
      case "start-step":
        return this.log.startStep();
      case "finish-step":
        return this.log.finishStep();
      case "reset-step":
        this.log.resetStep();
        this.#parts = this.#newParts(() => false);
        return undefined;
      case "text-start":
      case "reasoning-start":
        return this.#stretches.set(keyOf(event), event.providerMetadata);
      case "text-delta":
      case "reasoning-delta":
        if (event.providerMetadata) this.#stretches.set(keyOf(event), event.providerMetadata);
        return event.type === "text-delta" ? parts.say(event.text) : parts.think(event.text);
      case "text-end":
      case "reasoning-end":
        parts.add(boundary(event.type, event.providerMetadata ?? this.#stretches.get(keyOf(event))));
        return this.#stretches.delete(keyOf(event));
      case "tool-call": {
        const { toolCallId, toolName: name, title, input, dynamic } = event;
        const { providerExecuted, providerMetadata, toolMetadata } = event;
        const details = { title, dynamic, providerExecuted, providerMetadata, toolMetadata };
        const use = parts.startTool(toolCallId, { name, arguments: input, state: "running", ...details });
        if (providerExecuted) return undefined;
        return this.#unanswered.set(toolCallId, { ...use, needs: { kind: "output", id: `output-${use.id}` } });
      }
      case "tool-result":
        return this.#answer(event, {
          state: event.preliminary ? "running" : "completed",
          output: event.output ?? null,
        });
      case "tool-error":
        return this.#answer(event, { state: "failed", output: errorOutput(event) });
      case "tool-output-denied":
        return this.#answer(event, { state: "failed", output: "Denied." });
      case "tool-approval-request": {
        // The SDK has decided by itself, and the call's result or its denial follows.
        if ("isAutomatic" in event && event.isAutomatic) return undefined;
        const { toolCallId } = event.toolCall;
        const needs = { kind: "approval", id: event.approvalId } as const;
        return this.#unanswered.set(toolCallId, { ...parts.changeTool(toolCallId, {}), needs });
      }
      case "source": {
        const { id, title, providerMetadata } = event;
        if (event.sourceType !== "url")
          return parts.add({ type: "custom", kind: "document", data: { title, filename: event.filename } });
        return parts.add({ type: "source", url: event.url, title, ...{ id, providerMetadata } });
      }
      case "file":
      case "reasoning-file": {
        const { file, providerMetadata } = event;
        const url = `data:${file.mediaType};base64,${file.base64}`;
        return parts.add({ type: "file", url, mime_type: file.mediaType, ...{ providerMetadata } });
      }
    }
  }

  #answer(event: { toolCallId: string; toolName: string; providerMetadata?: ProviderMetadata }, change: CallChange) {
    this.#unanswered.delete(event.toolCallId);
    const whole: CallChange = { name: event.toolName, resultProviderMetadata: event.providerMetadata, ...change };
    this.#parts.changeTool(event.toolCallId, whole);
  }

  #newParts(isOpen: (use: ModelCall) => boolean): ReplyParts {
    const parts = new ReplyParts(this.log);
    // A call that can get no result any more gives up its id to a new call.
    for (const { index, use } of callsIn(this.earlier)) {
      parts.adoptTool(index, isOpen(use) ? use : { ...use, state: "failed" });
    }
    return parts;
  }
}

const isJustAnswered = ({ needs, state }: ModelCall): boolean => needs?.kind === "approval" && state === "pending";

const keyOf = ({ type, id }: { type: string; id: string }): string => `${type.split("-")[0]} ${id}`;

function errorOutput({ error, providerExecuted }: { error: unknown; providerExecuted?: boolean }): unknown {
  if (error instanceof UserFacingError) return error.message;
  // A provider wants its own tool's error code back. Any other error's text may hold keys or other people's data.
  return providerExecuted && !(error instanceof Error) ? error : "The tool failed.";
}
