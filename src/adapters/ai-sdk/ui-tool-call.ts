// One tool call as the AI SDK's UI chunks. `providerExecuted` tells a page that the call is not its to run, so it is
// false only while the call waits for the page's output.

import type { UIMessageChunk } from "ai";
import { type Approval, printedText, type ToolState } from "../../client/index.js";
import type { ToolOutputPart, ToolResultPart } from "../../harness/index.js";
import { isAllowed, type ModelCall } from "./model-parts.js";

type Chunks = Generator<UIMessageChunk, void>;

/** Version 6 of the AI SDK does not have this chunk, and passes over it. */
export interface ApprovalResponseChunk {
  type: "tool-approval-response";
  approvalId: string;
  approved: boolean;
  reason?: string;
}

/** Each chunk has a call's whole output, so one that is running gives only about this much of its end. */
const LIVE_OUTPUT_LENGTH = 4096;

const UNFINISHED = "The tool did not finish.";

export class UiToolCall {
  result: ToolResultPart | undefined;
  /** What it has printed, by the index of each part. */
  readonly printed = new Map<number, ToolOutputPart>();
  /** The approval or question that asks for what the call needs. */
  approval: Approval | undefined;
  #sentInput: string | undefined;

  constructor(public use: ModelCall) {}

  get hasResult(): boolean {
    return this.result !== undefined;
  }

  *change(use: ModelCall): Chunks {
    this.use = use;
    const input = JSON.stringify([use.name, use.title, use.arguments]);
    if (input !== this.#sentInput) yield this.#input();
    this.#sentInput = input;
    yield* this.output();
  }

  *ask(approval: Approval): Chunks {
    const before = this.approval;
    this.approval = approval;
    const { id: toolCallId, needs, state } = this.use;
    if (needs?.kind === "output") {
      if (!before && approval.state === "pending") yield this.#input({ isForPage: true });
    } else {
      const approvalId = approval.id;
      if (!before) yield { ...needs?.request, type: "tool-approval-request", approvalId, toolCallId };
      if (approval.state === "answered" && before?.state !== "answered") {
        const response = { type: "tool-approval-response", approvalId, approved: isAllowed(approval) } as const;
        yield { ...response, reason: approval.reason } satisfies ApprovalResponseChunk as unknown as UIMessageChunk;
        // Version 6 would go on asking while the tool runs.
        if (state === "running") yield this.#input();
      }
    }
    yield* this.output();
  }

  /** A call that is running may have output already, which is not its result. */
  *output(state: string = this.use.state): Chunks {
    const { use, result, printed, approval } = this;
    if (use.needs && (!approval || approval.state === "pending")) return;
    const length = state === "running" && !result ? LIVE_OUTPUT_LENGTH : undefined;
    const output = result?.content ?? (printed.size > 0 ? printedText([...printed.values()], length) : null);
    if (state === "failed" || result?.is_error || result?.exit_code) {
      yield this.#failure(typeof output === "string" ? output : result ? JSON.stringify(output) : UNFINISHED);
    } else if (state === "completed" || ((result || printed.size > 0) && state !== "pending")) {
      const preliminary = state === "running" || (!result && state !== "completed") || undefined;
      yield { type: "tool-output-available", ...this.#outcome(), output, preliminary };
    }
  }

  /** The reply has ended, and has left the call in this state. */
  *end(state: ToolState): Chunks {
    if (state === this.use.state || state === "failed") return;
    if (state === "completed") yield* this.output(state);
    else yield this.#failure(state === "denied" ? "Denied." : UNFINISHED);
  }

  #input({ isForPage = false } = {}): UIMessageChunk {
    const { id: toolCallId, name: toolName, arguments: input = {} } = this.use;
    const { title, dynamic, providerMetadata, toolMetadata } = this.use;
    const details = { title, dynamic, providerMetadata, toolMetadata };
    return { type: "tool-input-available", toolCallId, toolName, input, ...details, providerExecuted: !isForPage };
  }

  #outcome() {
    return { toolCallId: this.use.id, providerExecuted: true, providerMetadata: this.use.resultProviderMetadata };
  }

  #failure(errorText: string): UIMessageChunk {
    const { use, approval } = this;
    return use.needs?.kind === "approval" && approval?.state === "answered" && !isAllowed(approval)
      ? { type: "tool-output-denied", toolCallId: use.id }
      : { type: "tool-output-error", ...this.#outcome(), errorText };
  }
}
