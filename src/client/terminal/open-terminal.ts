// Keeps a viewer at its terminal, with a new ticket for each socket.

import { backoffMs } from "../../net/backoff.js";
import { type Attempt, ReconnectLoop } from "../../net/reconnect-loop.js";
import { asError } from "../../protocol/errors.js";
import { describeClose } from "../../protocol/socket-close.js";
import { DEFAULT_TERMINAL_SIZE, TERMINAL_CLOSE, type TerminalSize } from "../../protocol/terminal.js";
import { type Api, path } from "../api.js";
import { HubError, isFinalRefusal } from "../hub-error.js";
import type { OpenTerminalOptions, TerminalSession, TerminalState } from "./session.js";
import { ViewerSocket } from "./viewer-socket.js";

const MAX_DELAY_MS = 3000;
/** Sockets that may fail before the terminal has ever shown. */
const OPENING_TRIES = 4;
const PASSING_REFUSALS = ["terminal_unavailable", "agent_offline", "agent_timeout"];
const NOBODY = { online: false, controller: null, controlling: false };

/** Resolves when the first screen has come, or word that the agent is offline. */
export function openTerminal(api: Api, options: OpenTerminalOptions): Promise<TerminalSession> {
  return new Promise((resolve, reject) => {
    options.signal?.throwIfAborted();
    const session = new LiveSession(options);
    session.run(api, () => resolve(session)).catch(reject);
  });
}

function checkSize({ cols, rows }: TerminalSize): TerminalSize {
  if ([cols, rows].every((value) => Number.isSafeInteger(value) && value > 0)) return { cols, rows };
  throw new RangeError(`a terminal's size must be whole numbers above 0, not ${cols} by ${rows}`);
}

class LiveSession implements TerminalSession {
  state: TerminalState = { status: "reconnecting", ...NOBODY, ...DEFAULT_TERMINAL_SIZE };
  readonly #life = new AbortController();
  #socket: ViewerSocket | undefined;
  #size: TerminalSize | undefined;
  /** `take` lasts only until the hub grants it. Later sockets `resume`, so they take control from nobody. */
  #wish: "take" | "resume" | "none";
  #hasOpened = false;

  constructor(private readonly options: OpenTerminalOptions) {
    this.#size = options.size && checkSize(options.size);
    const { mode, resumeToken, takeOver = !resumeToken } = options;
    this.#wish = mode === "control" && takeOver ? "take" : "resume";
    this.state.resumeToken = resumeToken;
    options.signal?.addEventListener("abort", () => this.close(), { signal: this.#life.signal });
  }

  write(keys: string | Uint8Array): void {
    const bytes = typeof keys === "string" ? new TextEncoder().encode(keys) : keys;
    const mayType = this.state.controlling || (this.state.online && this.#wish === "take");
    if (bytes.length > 0 && !(mayType && this.#socket?.type(bytes))) this.options.onKeysLost?.();
  }

  resize(size: TerminalSize): void {
    this.#size = checkSize(size);
    this.#socket?.request({ type: "resize", ...this.#size });
  }

  takeControl(): void {
    if (this.options.mode === "watch") throw new Error('this session can only watch; open one with mode "control"');
    this.#wish = "take";
    this.#socket?.request({ type: "take" });
  }

  releaseControl(): void {
    this.#wish = "none";
    this.#socket?.request({ type: "release" });
  }

  refresh(): void {
    this.#socket?.request({ type: "refresh" });
  }

  close(): void {
    this.#end();
  }

  /** Runs until the session ends, and rejects with the reason. */
  async run(api: Api, onOpened: () => void): Promise<void> {
    const { signal } = this.#life;
    try {
      await new ReconnectLoop().run({
        signal,
        delayMs: (failures) => backoffMs(failures, MAX_DELAY_MS),
        connect: (attempt) => this.#connect(api, attempt, onOpened),
      });
      signal.throwIfAborted();
    } catch (error) {
      // Before `onState` hears of the end, since it may abort the signal in turn.
      const reason = this.options.signal?.aborted ? this.options.signal.reason : error;
      this.#end(asError(error));
      throw reason;
    }
  }

  /** One ticket and its socket. Returns when another is worth trying. */
  async #connect(api: Api, { signal, failures, succeeded }: Attempt, onOpened: () => void): Promise<void> {
    const { agentId, conversationId, mode, onOutput } = this.options;
    const onShown = (): void => {
      this.#hasOpened = true;
      succeeded();
      onOpened();
    };
    const body = { conversationId, mode, takeOver: this.#wish === "take", resumeToken: this.state.resumeToken };
    const request = { body, repeatable: !this.#hasOpened, signal };
    const getTicket = (): Promise<{ url: string; onDemand?: true }> =>
      api.request("POST", path`/agents/${agentId}/terminal-sessions`, request);
    const ticket = await getTicket().catch((error: unknown) => {
      // After a restart of the hub, a viewer may be back before the agent is.
      if (!this.#hasOpened || (isFinalRefusal(error) && !PASSING_REFUSALS.includes(error.code))) throw error;
    });
    if (!ticket || signal.aborted) return;
    this.#socket = new ViewerSocket(
      ticket.url,
      {
        onOpen: () => {
          if (this.#wish === "none") this.releaseControl();
          else if (this.#wish === "take" && !body.takeOver) this.takeControl();
          if (this.#size) this.resize(this.#size);
        },
        onStatus: (status) => {
          if (status.controlling && this.#wish === "take") this.#wish = "resume";
          this.#publish({ status: "connected", ...status });
          if (!status.online) onShown();
        },
        onOutput(bytes, about) {
          if (about.isScreen) onShown();
          return onOutput(bytes, about);
        },
      },
      signal,
    );
    // A host that has been restarted opens a conversation's terminal only when someone asks for it again.
    const asking = ticket.onDemand && setInterval(() => this.state.online || getTicket().catch(() => {}), MAX_DELAY_MS);
    const close = await this.#socket.ended.finally(() => clearInterval(asking));
    if (this.#socket.hasUnansweredKeys && !signal.aborted) this.options.onKeysLost?.();
    const { code } = close;
    // After a refusal, asking for the next ticket tells whether a new token helps.
    if (code === TERMINAL_CLOSE.badFrame || (!this.#hasOpened && failures + 1 >= OPENING_TRIES)) {
      const problem = `the terminal's connection ended: ${describeClose(close)}`;
      throw new HubError(problem, { code: code === TERMINAL_CLOSE.badFrame ? "invalid_request" : "unreachable" });
    }
    if (this.state.status === "connected") this.#publish({ ...this.state, ...NOBODY, status: "reconnecting" });
  }

  #end(error?: Error): void {
    if (this.#life.signal.aborted) return;
    this.#life.abort();
    this.#publish({ ...this.state, ...NOBODY, status: "closed", error });
  }

  #publish(state: TerminalState): void {
    this.state = state;
    this.options.onState?.(state);
  }
}
