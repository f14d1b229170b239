import { within } from "../../net/waiting.js";
import { CAPABILITIES } from "../../protocol/runtime-api.js";
import { type AgentCanvas, connectCanvases } from "../canvas/index.js";
import { Endpoint } from "../http/endpoint.js";
import { type AgentConnectionOptions, type HeldLease, holdLease, reporter } from "../lease/hold-lease.js";
import { type SharedTerminal, shareTerminal, type TerminalOptions } from "../terminal/index.js";
import { ConversationOrder } from "./conversation-order.js";
import { CONTROL_METHODS, Dispatcher } from "./dispatcher.js";
import type { ClearedConversation, Prompt, ReplyContext } from "./prompt.js";
import type { Handler } from "./run.js";

const DEFAULT_CONCURRENCY = 1024;
const DEFAULT_GRACE_MS = 2000;
/** The time that aborted runs get to end their replies, also when the hub is down or a handler never returns. */
const WIND_DOWN_MS = 3000;

/** What `serveAgent` needs. */
export interface ServeAgentOptions extends AgentConnectionOptions {
  /** Answers one prompt. Calls for one conversation never overlap. */
  onPrompt(prompt: Prompt): unknown;
  /** Forgets what the agent keeps of a conversation. It runs between the prompts before and after the clear. */
  onClear?(cleared: ClearedConversation): unknown;
  /** How many prompts run at once. The others wait on the hub. Default: 1024. */
  concurrency?: number;
  /** Shares a terminal, with a shell unless the options say otherwise. Default: none. */
  terminal?: boolean | TerminalOptions;
}

/** An agent that is serving prompts. */
export interface ServedAgent {
  readonly agentId: string;
  /** Its lease, for the SDK's lower layers. */
  readonly authority: HeldLease;
  /** Its terminal, if it shares one. */
  readonly terminal: SharedTerminal | undefined;
  /** Resolves when the agent has stopped: with the reason if it was fenced or revoked. It never rejects. */
  readonly closed: Promise<Error | undefined>;
  /**
   * Writes a reply that no prompt asked for, once the conversation's earlier replies have ended. It resolves when the
   * reply has ended, also if it was stopped before `handler` ran, so do not await it in a handler of that conversation.
   */
  startReply(conversationId: string, handler: (context: ReplyContext) => unknown): Promise<void>;
  /** Opens any canvas of this agent. Close it when you are done. */
  openCanvas(canvasId: string): Promise<AgentCanvas>;
  /** Takes no more prompts, gives running ones `graceMs` (default 2000), cancels the rest, and gives up the lease. */
  stop(options?: { graceMs?: number }): Promise<void>;
}

/** Runs an agent. Resolves once it holds its lease, and from then on rides out outages of the hub. */
export async function serveAgent(options: ServeAgentOptions): Promise<ServedAgent> {
  const { hubUrl, keys, concurrency = DEFAULT_CONCURRENCY } = options;
  if (typeof options.onPrompt !== "function") throw new TypeError("serveAgent needs an onPrompt function");
  if (!(concurrency >= 1) || Math.floor(concurrency) !== concurrency) {
    throw new RangeError(`concurrency must be a whole number from 1, not ${concurrency}`);
  }
  const report = reporter(options.onError);
  const authority = await holdLease({
    ...options,
    methods: ["session/prompt", ...CONTROL_METHODS],
    capabilities: [
      CAPABILITIES.ackBeforeStart,
      CAPABILITIES.canvas,
      ...(options.terminal ? [CAPABILITIES.terminal] : []),
    ],
  });
  const link = { hubUrl, keys, authority, onError: report };
  let terminal: SharedTerminal | undefined;
  try {
    if (options.terminal)
      terminal = await shareTerminal({ ...link, ...(options.terminal !== true && options.terminal) });
  } catch (error) {
    await authority.stop();
    throw error;
  }
  const canvases = connectCanvases(link);
  const order = new ConversationOrder(async (cleared) => {
    try {
      await options.onClear?.(cleared);
    } catch (error) {
      report(error);
    }
  });
  const startReply = (conversationId: string, handler: Handler): Promise<void> =>
    dispatcher.startReply(conversationId, handler);
  const context = { authority, canvases, terminal, order, startReply, report };
  const endpoint = new Endpoint(hubUrl);
  // Its first answer may be long in coming, and until then it could not tell the hub from what answers in its place.
  endpoint.features = authority.features;
  const dispatcher: Dispatcher = new Dispatcher(context, endpoint, (prompt) => options.onPrompt(prompt), concurrency);

  const closed = authority.closed.then(async (reason) => {
    canvases.close();
    await terminal?.close().catch(report);
    return reason;
  });

  async function stop({ graceMs = DEFAULT_GRACE_MS } = {}): Promise<void> {
    const drained = Promise.race([dispatcher.drain(), closed]);
    await within(drained, graceMs);
    dispatcher.stopRuns();
    await within(drained, WIND_DOWN_MS);
    await authority.stop();
    await closed;
  }

  return {
    agentId: authority.agentId,
    authority,
    terminal,
    closed,
    startReply,
    openCanvas: (id) => canvases.open(id),
    stop,
  };
}
