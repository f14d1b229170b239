// The protocol with one process of a coding agent. Every failure becomes a sentence that names the agent and the cause.

import {
  type AgentCapabilities,
  type AgentRequestMethod,
  type AgentRequestParamsByMethod,
  type AgentRequestResponsesByMethod,
  type AnyMessage,
  type AvailableCommand,
  type ClientCapabilities,
  type ClientConnection,
  type CreateElicitationResponse,
  client,
  type ElicitationSchema,
  type InitializeResponse,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../harness/index.js";
import { type AgentError, AgentProcess, type Launch } from "./agent-process.js";
import { messageStream } from "./message-stream.js";
import { permissionOf } from "./questions.js";

const LOGIN_REQUIRED = RequestError.authRequired().code;
const QUOTED_NOISE_LENGTH = 200;
/** A command that prints this many lines before its first answer is not an ACP agent. */
const MAX_OPENING_NOISE = 10_000;
const ACP_ADVICE = "check that this command starts an ACP agent, which often takes a flag such as --acp";

/** The agent runs on the machine that has the files, so it needs no file system or terminal from its client. */
const CLIENT_CAPABILITIES: ClientCapabilities = {
  elicitation: { form: {} },
  session: { notices: {}, configOptions: { boolean: {} } },
  // Asks Claude and Codex for a command's own output and its exit code.
  _meta: { terminal_output: true, terminal_output_delta: true },
};

/** The kinds of update that mean something here. */
const KNOWN_UPDATES: ReadonlySet<string> = new Set<SessionUpdate["sessionUpdate"]>([
  "user_message_chunk",
  "agent_message_chunk",
  "agent_thought_chunk",
  "tool_call",
  "tool_call_update",
  "plan",
  "notice",
  "session_info_update",
  "usage_update",
  "available_commands_update",
  "config_option_update",
  "current_mode_update",
]);

/** A form that an agent wants filled in. */
export interface FormRequest {
  sessionId: string;
  toolCallId?: string | null;
  message: string;
  requestedSchema: ElicitationSchema;
}

/** Takes what the agent says about one session. A request that nobody could be asked gets no response. */
export interface SessionListener {
  update(update: SessionUpdate): void;
  askPermission(request: RequestPermissionRequest, signal: AbortSignal): Promise<RequestPermissionResponse | undefined>;
  askQuestion(request: FormRequest, signal: AbortSignal): Promise<CreateElicitationResponse | undefined>;
}

export interface ConnectionOptions extends Launch {
  startTimeoutMs: number;
  stopTimeoutMs: number;
  report(error: Error): void;
  /** Hears the slash commands of every session, which can come before the session's id is known. */
  onCommands(commands: AvailableCommand[]): void;
}

export class AgentConnection {
  readonly listeners = new Map<string, SessionListener>();
  readonly #process: AgentProcess;
  readonly #rpc: ClientConnection;
  #initialized: InitializeResponse | undefined;
  #noise = { first: "", lines: 0 };
  /** Why this side has ended the connection. */
  #closeReason: string | undefined;
  #openRequests = 0;

  constructor(readonly options: ConnectionOptions) {
    this.#process = new AgentProcess(options);
    const { stdout, stdin } = this.#process;
    this.#rpc = client({ name: "waggle" })
      .onNotification("session/update", ({ params: { sessionId, update } }) => {
        if (update.sessionUpdate === "available_commands_update") options.onCommands(update.availableCommands);
        this.listeners.get(sessionId)?.update(update);
      })
      .onRequest("session/request_permission", async ({ params, signal }) => {
        return (await this.listeners.get(params.sessionId)?.askPermission(params, signal)) ?? permissionOf();
      })
      .onRequest("elicitation/create", async ({ params, signal }) => {
        const request = params as FormRequest;
        const listener = params.mode === "form" ? this.listeners.get(request.sessionId) : undefined;
        return (await listener?.askQuestion(request, signal)) ?? { action: "cancel" };
      })
      .connect(messageStream(stdout, stdin, { onNoise: (line) => this.#countNoise(line), accepts: isUnderstood }));
    void this.#rpc.closed.then(() => this.#process.stop());
  }

  get isOpen(): boolean {
    return !this.#rpc.signal.aborted && !this.#process.exitReason;
  }

  /** Whether a request waits for its answer. */
  get isAwaited(): boolean {
    return this.#openRequests > 0;
  }

  get agentName(): string | undefined {
    return this.#initialized?.agentInfo?.name;
  }

  get capabilities(): AgentCapabilities {
    return this.#initialized?.agentCapabilities ?? {};
  }

  get takesSteering(): boolean {
    return Object(this.#initialized?._meta?.steering).supported === true;
  }

  async initialize(): Promise<void> {
    const timeoutMs = this.options.startTimeoutMs;
    const late = `did not answer within ${timeoutMs / 1000} s`;
    const timer = setTimeout(() => this.close(late), timeoutMs);
    try {
      const hello = { protocolVersion: PROTOCOL_VERSION, clientCapabilities: CLIENT_CAPABILITIES };
      const answer = await this.request("initialize", hello);
      if (answer?.protocolVersion !== PROTOCOL_VERSION) {
        throw this.#process.error(
          "could not be started",
          `speaks ACP version ${answer?.protocolVersion}, not ${PROTOCOL_VERSION}`,
        );
      }
      this.#initialized = answer;
      if (this.#noise.lines > 0) this.#reportNoise();
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Codex uses the API key in its environment only when it is told to. Gemini's method for keys is not tried, because
   * it deletes the login that is stored. Answers whether the agent took it.
   */
  async logInWithApiKey(): Promise<boolean> {
    if (!this.#initialized?.authMethods?.some(({ id }) => id === "api-key")) return false;
    return this.request("authenticate", { methodId: "api-key" }).then(
      () => true,
      () => false,
    );
  }

  /** Claude opens sessions while it is logged out, and refuses only their prompts. */
  async requireLogin(): Promise<void> {
    if (!this.capabilities.auth?.status) return;
    const { state } = await this.request("auth/status", {});
    if (state === "unauthenticated") throw this.#refusal("auth/status", RequestError.authRequired());
  }

  request<Method extends AgentRequestMethod>(
    method: Method,
    params: AgentRequestParamsByMethod[Method],
  ): Promise<AgentRequestResponsesByMethod[Method]> {
    return this.extension(method, params);
  }

  /** A request that stable ACP does not have. */
  async extension<Response>(method: string, params: unknown): Promise<Response> {
    this.#openRequests++;
    try {
      return await this.#rpc.agent.request<Response>(method, params);
    } catch (cause) {
      throw cause instanceof RequestError ? this.#refusal(method, cause) : await this.failure();
    } finally {
      this.#openRequests--;
    }
  }

  /** Why the connection is no longer open. */
  async failure(): Promise<AgentError> {
    await this.#process.ended;
    const reason = this.#closeReason ?? this.#process.exitReason;
    if (this.#process.failedToStart) return this.#process.error("could not be started", reason);
    return this.#error(reason ?? "broke off", reason ?? `broke off (${messageOf(this.#rpc.signal.reason)})`);
  }

  /** Runs `work`, and ends the agent's process if that goes on for too long after `signal` has aborted. */
  async enforceStop<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const startTimer = (): void => {
      timer = setTimeout(() => this.close("was ended, because it went on after Stop"), this.options.stopTimeoutMs);
    };
    signal.addEventListener("abort", startTimer);
    try {
      return await work();
    } finally {
      signal.removeEventListener("abort", startTimer);
      clearTimeout(timer);
    }
  }

  cancel(sessionId: string): void {
    // If the agent has gone, the reply fails with the reason.
    this.#rpc.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  /** Ends the agent's processes. Requests that still wait fail with `reason`. */
  close(reason = "was shut down"): Promise<void> {
    if (this.isOpen) this.#closeReason = reason;
    this.#rpc.close();
    return this.#process.ended;
  }

  #refusal(method: string, { code, message, data }: RequestError): AgentError {
    if (code === LOGIN_REQUIRED) {
      const ways = this.#initialized?.authMethods?.map(({ name }) => name).join(", ");
      const offer = ways ? `. It offers: ${ways}` : "";
      const error = this.#process.error(
        "wants a login; sign in with its own command on the machine where it runs",
        `wants a login (${message}); sign in with its own command on this machine${offer}`,
      );
      return Object.assign(error, { wantsLogin: true });
    }
    const detail = Object(data).details ?? Object(data).message ?? data;
    const text = typeof detail === "string" ? detail : JSON.stringify(detail ?? {});
    const said = text === "{}" || message.includes(text) ? message : `${message}: ${text}`;
    return this.#error("answered with an error", `answered ${method} with an error (${said})`);
  }

  /** Before the agent has answered `initialize`, the likeliest cause of any failure is a wrong command. */
  #error(summary: string, details: string): AgentError {
    if (this.#initialized) return this.#process.error(summary, details);
    const printed = this.#noise.first && `, and printed ${this.#noise.first}`;
    return this.#process.error("could not be started", `does not speak ACP: it ${details}${printed}; ${ACP_ADVICE}`);
  }

  #countNoise(line: string): void {
    this.#noise.first ||= JSON.stringify(line.slice(0, QUOTED_NOISE_LENGTH));
    const lines = ++this.#noise.lines;
    if (this.#initialized && lines === 1) this.#reportNoise();
    if (!this.#initialized && lines === MAX_OPENING_NOISE) void this.close("wrote only text that is not JSON-RPC");
  }

  #reportNoise(): void {
    const what = `prints text that is not ACP on its standard output, which is ignored: ${this.#noise.first}`;
    this.options.report(this.#process.error(what).cause);
  }
}

/** The SDK would log an error for each update of a kind that is newer than it is. */
function isUnderstood(message: AnyMessage): boolean {
  if (!("method" in message) || message.method !== "session/update") return true;
  return KNOWN_UPDATES.has(Object(message.params).update?.sessionUpdate);
}
