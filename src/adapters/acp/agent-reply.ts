// A reply that an agent is writing now, in which it can also ask people for permission and for answers.

import type {
  CreateElicitationResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk";
import type { ReplyContext } from "../../harness/index.js";
import type { FormRequest } from "./connection.js";
import { outputOf } from "./content-parts.js";
import { elicitationForm, permissionOf, qwenForm } from "./questions.js";
import { ReplyContent } from "./reply-content.js";
import type { ToolCalls } from "./tool-calls.js";

export class AgentReply extends ReplyContent {
  /** Whether the latest request for permission was answered with a no. */
  wasRejected = false;
  readonly #questions = new Set<Promise<unknown>>();

  constructor(
    readonly context: ReplyContext,
    calls: ToolCalls,
    private readonly report: (error: Error) => void,
  ) {
    super(context.reply, calls);
  }

  get isEmpty(): boolean {
    const { body, partCount } = this.context.reply;
    return !body && partCount === 0;
  }

  get hasOpenQuestion(): boolean {
    return this.#questions.size > 0;
  }

  async questionsClosed(): Promise<void> {
    while (this.hasOpenQuestion) await Promise.all(this.#questions);
  }

  askPermission(
    request: RequestPermissionRequest,
    signal: AbortSignal,
  ): Promise<RequestPermissionResponse | undefined> {
    const failure = "The agent's request for permission could not be shown, so it was not allowed.";
    return this.#keepOpenFor(this.#askPermission(request, signal), failure);
  }

  askQuestion(request: FormRequest, signal: AbortSignal): Promise<CreateElicitationResponse | undefined> {
    const failure = "The agent's question could not be shown, so it was not answered.";
    return this.#keepOpenFor(this.#askQuestion(request, signal), failure);
  }

  #keepOpenFor<Response>(asking: Promise<Response>, failure: string): Promise<Response | undefined> {
    const question = asking
      .catch((error: Error) => {
        this.parts.notice(failure, "error");
        return void this.report(error);
      })
      .finally(() => this.#questions.delete(question));
    this.#questions.add(question);
    return question;
  }

  async #askQuestion({ message, requestedSchema, toolCallId }: FormRequest, signal: AbortSignal) {
    const { fields, respond } = elicitationForm(requestedSchema);
    const toolUseId = toolCallId && this.calls.isOpen(toolCallId) ? this.showCall({ toolCallId }).id : undefined;
    return respond(await this.context.askQuestion({ title: message || "Question", toolUseId, fields, signal }));
  }

  async #askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<RequestPermissionResponse> {
    const { toolCall, options } = request;
    const { toolCallId } = toolCall;
    // Codex has just said its plan as a message.
    const { plan } = Object(toolCall.rawInput);
    const isSaid =
      toolCall.kind === "switch_mode" &&
      typeof plan === "string" &&
      this.context.reply.body.trimEnd().endsWith(plan.trim());
    const rawInput = isSaid ? undefined : toolCall.rawInput;
    const use = this.showCall({ ...toolCall, rawInput, status: "pending" }, { isAnnouncement: true });
    const about = { title: use.title || use.name, toolUseId: use.id, signal };
    const form = qwenForm(request);
    if (form) return form.respond(await this.context.askQuestion({ ...about, fields: form.fields }));

    const reason = outputOf(toolCall.content ?? []);
    const { allowed, option } = await this.context.requestApproval({
      ...about,
      detail: [use.title, use.command, use.plan].includes(reason) ? undefined : reason,
      options: options.map(({ optionId, name, kind }) => ({ id: optionId, label: name.toWellFormed() || kind, kind })),
    });
    this.wasRejected = Boolean(option) && !allowed;
    // Claude, for one, says nothing more of a call until it has ended.
    if (option && this.calls.isOpen(toolCallId))
      this.showCall({ toolCallId, status: allowed ? "in_progress" : "failed" });
    return permissionOf(option?.id);
  }
}
