import { MAX_TIMER_MS, within } from "../../net/waiting.js";
import { CAPABILITIES, FEATURES } from "../../protocol/runtime-api.js";
import type { Offer } from "../../protocol/settings.js";
import { type AgentCanvas, connectCanvases } from "../canvas/index.js";
import { Endpoint } from "../http/endpoint.js";
import { type AgentConnectionOptions, type HeldLease, holdLeaseOn, reporter } from "../lease/hold-lease.js";
import { type SharedTerminal, shareTerminal, type TerminalOptions } from "../terminal/index.js";
import { agentCalls } from "./agent-calls.js";
import { AgentSettings, makesOffer, type SettingsOptions } from "./agent-settings.js";
import { ConversationOrder } from "./conversation-order.js";
import { CONTROL_METHODS, Dispatcher } from "./dispatcher.js";
import type { AgentFolder } from "./folder.js";
import type { HostHandlers } from "./host.js";
import type { ClearedConversation, Prompt, ReplyContext, ResumedPrompt } from "./prompt.js";
import { answering } from "./requests.js";
import type { Handler } from "./run.js";
import { untilSecondInterrupt } from "./second-interrupt.js";
import { type SessionHandlers, sessionRequests } from "./sessions.js";

const DEFAULT_CONCURRENCY = 1024;
const DEFAULT_AWAY_SECONDS = 600;
/** With the wind-down, it stays within the 30 s that platforms commonly leave between SIGTERM and SIGKILL. */
const DEFAULT_GRACE_MS = 25_000;
/** The time that aborted runs get to end their replies, also when the hub is down or a handler never returns. */
const WIND_DOWN_MS = 3000;

/** What `serveAgent` needs. */
export interface ServeAgentOptions extends AgentConnectionOptions, SettingsOptions {
  /** Answers one prompt. Calls for one conversation never overlap. */
  onPrompt(prompt: Prompt): unknown;
  /** Goes on with a reply whose process has died or run out of grace. Without it, such a reply ends. */
  onResume?(prompt: ResumedPrompt): unknown;
  /** Forgets what the agent keeps of a conversation. It runs between the prompts before and after the clear. */
  onClear?(cleared: ClearedConversation): unknown;
  /** Lets the owner continue the sessions that the agent keeps by itself, and lets people fork a conversation. */
  sessions?: SessionHandlers;
  /**
   * Whether people may edit prompts and regenerate replies. By default they may, unless the agent shows by `onClear`,
   * `sessions` or `syncConversation` that it keeps a history of its own. With `true`, it promises to rebuild that from
   * `history()` when a prompt's `historyVersion` has changed.
   */
  edits?: boolean;
  /** How many prompts run at once. The others wait on the hub. Default: 1024. */
  concurrency?: number;
  /** Serves the agent beside other processes that set this too. Without it, this process replaces the others. */
  replicas?: boolean;
  /** For how long its replies wait while this process cannot be reached, or for a successor. Default: 600. */
  awaySeconds?: number;
  /** Shares a terminal, with a shell unless the options say otherwise. Default: none. */
  terminal?: boolean | TerminalOptions;
  /** The folder that the agent works in. The hub's owner then sees what git says has changed there, and its paths. */
  folder?: AgentFolder;
  /** Makes the agent a host, whose conversations each have a workspace. `waggle host` sets it. */
  host?: HostHandlers;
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
  /** Replaces the settings or commands that new conversations offer. `serveAgent` must have been given one of them. */
  offer(offer: Partial<Offer>): Promise<void>;
  /** Opens any canvas of this agent. Close it when you are done. */
  openCanvas(canvasId: string): Promise<AgentCanvas>;
  /**
   * Leaves new prompts to other processes, gives running ones `graceMs` (default 25,000), and gives up the lease.
   * Replies that outlast the grace, which a second Ctrl-C ends, are cancelled or, with `onResume`, handed over.
   */
  stop(options?: { graceMs?: number }): Promise<void>;
}

/** Runs an agent. Resolves once it holds its lease, and from then on rides out outages of the hub. */
export async function serveAgent(options: ServeAgentOptions): Promise<ServedAgent> {
  const { hubUrl, keys, concurrency = DEFAULT_CONCURRENCY, awaySeconds = DEFAULT_AWAY_SECONDS } = options;
  if (typeof options.onPrompt !== "function") throw new TypeError("serveAgent needs an onPrompt function");
  if (!(concurrency >= 1) || Math.floor(concurrency) !== concurrency) {
    throw new RangeError(`concurrency must be a whole number from 1, not ${concurrency}`);
  }
  if (options.onResume !== undefined && typeof options.onResume !== "function") {
    throw new TypeError("onResume must be a function");
  }
  if (![undefined, true, false].includes(options.replicas)) {
    throw new TypeError(
      `replicas must be true or false, not ${JSON.stringify(options.replicas)}; start as many processes as you want`,
    );
  }
  const report = reporter(options.onError);
  const terms = { awaySeconds, concurrency: Number.isSafeInteger(concurrency) ? concurrency : undefined };
  const folder =
    options.folder === undefined ? undefined : (await import("./folder.js")).shareFolder(options.folder, options.host);
  const requests = { ...sessionRequests(options.sessions), ...folder?.requests, ...options.host?.requests };
  const authority = await holdLeaseOn(terms, {
    ...options,
    methods: ["session/prompt", ...CONTROL_METHODS],
    capabilities: [
      CAPABILITIES.ackBeforeStart,
      CAPABILITIES.fetchesText,
      CAPABILITIES.canvas,
      ...(makesOffer(options) ? [CAPABILITIES.offer] : []),
      ...Object.keys(requests),
      ...(options.terminal || "host/terminal" in requests ? [CAPABILITIES.terminal] : []),
      ...((options.edits ?? !(options.onClear ?? options.sessions)) ? [CAPABILITIES.edits] : []),
      ...(options.edits ? [CAPABILITIES.editsSessions] : []),
      ...(options.replicas ? [CAPABILITIES.replicas] : []),
      ...(options.onResume ? [CAPABILITIES.resumeReplies] : []),
    ],
  });
  if (options.replicas && !authority.features.has(FEATURES.replicas)) {
    report(new Error("this hub knows no replicas, so each process replaces the one before it; upgrade the hub"));
  }
  const link = { hubUrl, keys, authority, onError: report };
  const endpoint = new Endpoint(hubUrl);
  // Its first answer may be long in coming, and until then it could not tell the hub from what answers in its place.
  endpoint.features = authority.features;
  const call = agentCalls(endpoint, authority);
  const settings = new AgentSettings(options, authority, call, report);
  let terminal: SharedTerminal | undefined;
  try {
    // Before any prompt is read, since each comes with the values of what is offered.
    if (makesOffer(options)) await settings.offer(options);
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
  const onResume = options.onResume?.bind(options);
  const takeRequest = answering(requests, call, report);
  const onArchive: HostHandlers["onArchive"] = async (archived) => options.host?.onArchive(archived);
  const context = {
    authority,
    canvases,
    terminal,
    order,
    settings,
    takeRequest,
    onArchive,
    onResume,
    startReply,
    report,
  };
  const onPrompt: Handler =
    folder && authority.features.has(FEATURES.changes)
      ? (prompt) => folder.recordBase(prompt, call).then(() => options.onPrompt(prompt))
      : (prompt) => options.onPrompt(prompt);
  const dispatcher: Dispatcher = new Dispatcher(context, endpoint, onPrompt, concurrency);

  const closed = authority.closed.then(async (reason) => {
    canvases.close();
    await terminal?.close().catch(report);
    return reason;
  });

  async function stop({ graceMs = DEFAULT_GRACE_MS } = {}): Promise<void> {
    const lastsMs = Math.min(Math.ceil(Math.max(graceMs || 0, 0)) + WIND_DOWN_MS, MAX_TIMER_MS);
    const drained = Promise.race([dispatcher.drain(lastsMs), closed]);
    await untilSecondInterrupt(within(drained, graceMs));
    dispatcher.leaveRuns();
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
    offer: (offer) => settings.offer(offer),
    openCanvas: (id) => canvases.open(id),
    stop,
  };
}
