// The protocol with one process of a coding agent. Every failure becomes a sentence that names the agent and the cause.

import {
  type AgentCapabilities,
  type AgentRequestMethod,
  type AgentRequestParamsByMethod,
  type AgentRequestResponsesByMethod,
  type AnyMessage,
  type ClientConnection,
  client,
  type InitializeResponse,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../harness/index.js";
import { AgentProcess, type Launch } from "./agent-process.js";
import { messageStream } from "./message-stream.js";
import { SHOWN_UPDATES, type Turn } from "./turn.js";

const LOGIN_REQUIRED = RequestError.authRequired().code;
const QUOTED_NOISE_LENGTH = 200;
/** A command that prints this many lines before its first answer is not an ACP agent. */
const MAX_OPENING_NOISE = 10_000;
const ACP_ADVICE = "check that this command starts an ACP agent, which often takes a flag such as --acp";

/** Takes what the agent says about one session. */
export type SessionListener = Pick<Turn, "update" | "askPermission">;

export class AgentConnection {
  readonly listeners = new Map<string, SessionListener>();
  readonly #process: AgentProcess;
  readonly #rpc: ClientConnection;
  #greeting: InitializeResponse | undefined;
  #noise = { first: "", lines: 0 };
  /** Why this side has ended the connection. */
  #verdict: string | undefined;

  constructor(
    launch: Launch,
    private readonly report: (error: Error) => void,
  ) {
    this.#process = new AgentProcess(launch);
    const { stdout, stdin } = this.#process;
    this.#rpc = client({ name: "waggle" })
      .onNotification("session/update", ({ params }) => this.listeners.get(params.sessionId)?.update(params.update))
      .onRequest("session/request_permission", async ({ params, signal }) => {
        const optionId = await this.listeners.get(params.sessionId)?.askPermission(params, signal);
        return { outcome: optionId === undefined ? { outcome: "cancelled" } : { outcome: "selected", optionId } };
      })
      .connect(messageStream(stdout, stdin, { onNoise: (line) => this.#hearNoise(line), accepts: isUnderstood }));
    void this.#rpc.closed.then(() => this.#process.stop());
  }

  get isOpen(): boolean {
    return !this.#rpc.signal.aborted && !this.#process.exitReason;
  }

  get capabilities(): AgentCapabilities {
    return this.#greeting?.agentCapabilities ?? {};
  }

  async initialize(timeoutMs: number): Promise<void> {
    const late = `did not answer within ${timeoutMs / 1000} s`;
    const timer = setTimeout(() => this.close(late), timeoutMs);
    try {
      // The agent runs on the machine that has the files, so it needs no file system or terminal from its client.
      const greeting = await this.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
      if (greeting?.protocolVersion !== PROTOCOL_VERSION) {
        throw this.#process.problem(`speaks ACP version ${greeting?.protocolVersion}, not ${PROTOCOL_VERSION}`);
      }
      this.#greeting = greeting;
      if (this.#noise.lines > 0) this.#reportNoise();
    } finally {
      clearTimeout(timer);
    }
  }

  async request<Method extends AgentRequestMethod>(
    method: Method,
    params: AgentRequestParamsByMethod[Method],
  ): Promise<AgentRequestResponsesByMethod[Method]> {
    try {
      return await this.#rpc.agent.request(method, params);
    } catch (cause) {
      const isRefusal = cause instanceof RequestError;
      if (!isRefusal) await this.#process.ended;
      const what = isRefusal ? this.#refusal(method, cause) : this.#loss(cause);
      const isStranger = !this.#greeting && !this.#process.failedToStart && !wantsLogin({ cause });
      const printed = this.#noise.first && `, and printed ${this.#noise.first}`;
      const error = this.#process.problem(
        isStranger ? `does not speak ACP: it ${what}${printed}; ${ACP_ADVICE}` : what,
      );
      throw Object.assign(error, { cause });
    }
  }

  cancel(sessionId: string): void {
    // If the agent has gone, the turn fails with the reason.
    this.#rpc.agent.notify("session/cancel", { sessionId }).catch(() => {});
  }

  /** Ends the agent's processes. Requests that still wait fail with `verdict`. */
  close(verdict = "was shut down"): Promise<void> {
    if (this.isOpen) this.#verdict = verdict;
    this.#rpc.close();
    return this.#process.ended;
  }

  #loss(cause: unknown): string {
    return this.#verdict ?? this.#process.exitReason ?? `broke off (${messageOf(cause)})`;
  }

  #refusal(method: string, { code, message, data }: RequestError): string {
    if (code === LOGIN_REQUIRED) {
      const ways = this.#greeting?.authMethods?.map(({ name }) => name).join(", ");
      const offer = ways ? `. It offers: ${ways}` : "";
      return `wants a login (${message}); sign in with its own command on this machine${offer}`;
    }
    const detail = Object(data).details ?? Object(data).message ?? data;
    const text = typeof detail === "string" ? detail : JSON.stringify(detail ?? {});
    const said = text === "{}" || message.includes(text) ? message : `${message}: ${text}`;
    return `answered ${method} with an error (${said})`;
  }

  #hearNoise(line: string): void {
    this.#noise.first ||= JSON.stringify(line.slice(0, QUOTED_NOISE_LENGTH));
    const lines = ++this.#noise.lines;
    if (this.#greeting && lines === 1) this.#reportNoise();
    if (!this.#greeting && lines === MAX_OPENING_NOISE) void this.close("wrote only text that is not JSON-RPC");
  }

  #reportNoise(): void {
    const what = `prints text that is not ACP on its standard output, which is ignored: ${this.#noise.first}`;
    this.report(this.#process.problem(what));
  }
}

/** Whether an error of `request` means that the agent wants its user to sign in. */
export function wantsLogin(error: unknown): boolean {
  const { cause } = Object(error);
  return cause instanceof RequestError && cause.code === LOGIN_REQUIRED;
}

/** The SDK would log an error for each update of a kind that is newer than it is. */
function isUnderstood(message: AnyMessage): boolean {
  if (!("method" in message) || message.method !== "session/update") return true;
  return SHOWN_UPDATES.has(Object(message.params).update?.sessionUpdate);
}
