import type { Agent, Client, ConversationView, Message, SettingValues, WorkspaceChoice } from "../../client/index.js";
import { isHost, isSteered, isWithdrawn, messageOf } from "../../client/index.js";
import { findAgent, hubClient, latestConversation } from "../hub-client.js";
import type { DataFlag } from "../hub-flags.js";
import { exitWithError, note } from "../output.js";
import { exitCodeOf, shutdownSignal } from "../signals.js";
import { Approvals } from "./approvals.js";
import { readAttachment, readPrompt } from "./input.js";
import { ReplyPrinter } from "./reply-printer.js";
import { noteSkippedApprovals, printOffer } from "./settings.js";
import { placeOf } from "./workspace.js";

const WITHDRAWN = "the prompt was withdrawn before the agent began on it";

/** The flags of `waggle ask`. */
export interface AskFlags extends DataFlag, WorkspaceChoice {
  continue?: boolean;
  conversation?: string;
  session?: string;
  set?: SettingValues;
  settings?: boolean;
  attach?: string[];
}

/** Sends one prompt and prints its reply. Throws unless the reply completes. */
export async function ask(agentName: string, words: string[], flags: AskFlags): Promise<void> {
  const client = await hubClient(flags);
  const agent = await findAgent(client, agentName);
  if (flags.settings) return listSettings(client, agent, words, flags);
  const text = await readPrompt(words);
  const files = await Promise.all((flags.attach ?? []).map(readAttachment));
  const conversationId =
    (await earlierConversation(client, agent, flags)) ?? (await newConversation(client, agent, flags));
  if (agent.capabilities.includes("offer")) noteSkippedApprovals(agent.name, await client.getOffer(conversationId));
  const attachments = await Promise.all(files.map((file) => client.uploadAttachment(conversationId, file)));

  const { streaming } = await client.getHead(conversationId);

  const interrupt = shutdownSignal();
  const sent = await client.send(conversationId, text, { attachmentIds: attachments.map(({ id }) => id) });
  // Only now, or the reply would wait for the one before it to load, which may be large.
  const view = client.watchConversation(conversationId, { pageSize: 1 });
  const stopReporting = reportOutages(view);
  if (!agent.online) note(`${agent.name} is offline; the prompt waits for it, and Ctrl-C withdraws it`);
  else if (streaming.length > 0) note("the prompt waits for an earlier reply to end, and Ctrl-C withdraws it");

  let signal: NodeJS.Signals | undefined;
  const fail = (why: string): void => {
    note(why);
    process.exitCode = signal ? exitCodeOf(signal) : 1;
  };
  let { replyId } = sent;
  interrupt
    .then(async (name) => {
      signal = name;
      await client.stop(conversationId, replyId ?? sent.requestId);
    })
    .catch(exitWithError);
  try {
    replyId ??= (await client.awaitAnswer(conversationId, sent.requestId)).id;
  } catch (error) {
    stopReporting();
    return fail(messageOf(error));
  }

  const printer = new ReplyPrinter();
  const approvals = new Approvals(client, conversationId, replyId);
  for await (const update of view.followReply(replyId)) {
    await printer.print(update);
    if (update.type === "approval") approvals.update(update.approval);
    if (update.type === "end" && isSteered(update.message))
      note("the prompt has been sent into the reply that was running");
    if (update.type !== "end" || update.message.state === "completed") continue;
    // After a clear the prompt is gone.
    const prompt = await client.getMessage(conversationId, sent.requestId).catch(() => undefined);
    fail(prompt && isWithdrawn(prompt) ? WITHDRAWN : describeEnd(update.message));
  }
  stopReporting();
}

async function newConversation(client: Client, agent: Agent, flags: AskFlags): Promise<string> {
  const choice = { ...placeOf(flags), worktree: flags.worktree };
  const { id, workspace } = await client.createConversation(agent.id, { settings: flags.set, workspace: choice });
  const { branch, path } = workspace?.worktree ?? {};
  if (workspace)
    note(`${workspace.agent} works in ${path ?? workspace.folder}${branch ? `, on the branch ${branch}` : ""}`);
  return id;
}

async function listSettings(client: Client, agent: Agent, words: string[], flags: AskFlags): Promise<void> {
  if (words.length > 0) throw new Error("--settings sends no prompt; to choose a setting, write --set ID=VALUE");
  const id = await earlierConversation(client, agent, flags);
  if (!id && flags.set) throw new Error("--set needs a prompt, or a conversation such as that of --continue");
  if (id) return printOffer(agent.name, await client.getOffer(id));
  printOffer(
    agent.name,
    await (isHost(agent) ? client.getHostOffer(agent.id, flags.agent) : client.getAgentOffer(agent.id)),
  );
}

/** The conversation that the flags name, if they do, after `--set` has been applied to it. */
async function earlierConversation(client: Client, agent: Agent, flags: AskFlags): Promise<string | undefined> {
  const id = await namedConversation(client, agent, flags);
  if (id && flags.set) await client.chooseSettings(id, flags.set);
  return id;
}

async function namedConversation(client: Client, agent: Agent, flags: AskFlags): Promise<string | undefined> {
  if (flags.session !== undefined) return (await client.continueSession(agent.id, flags.session, placeOf(flags))).id;
  if (flags.continue) return (await latestConversation(client, agent)).id;
  if (flags.conversation === undefined) return undefined;
  const { id, agentId } = await client.getConversation(flags.conversation);
  if (agentId !== agent.id) throw new Error(`conversation ${id} is with another agent than ${agent.name}`);
  return id;
}

function reportOutages(view: ConversationView): () => void {
  let wasLost = false;
  let wasAway = false;
  return view.subscribe(() => {
    const { connection, messages } = view.getSnapshot();
    const isAway = messages.some(({ away }) => away);
    if (isAway && !wasAway) note("the agent is away; the reply goes on when it is back, and Ctrl-C stops it");
    wasAway = isAway;
    const isLost = connection === "disconnected";
    if (isLost && !wasLost) note("the connection to the hub is lost; the reply goes on when it is back");
    wasLost = isLost;
  });
}

function describeEnd({ state, stopReason }: Message): string {
  if (stopReason === "agent_lost") return "the agent went away before it had finished";
  if (stopReason === "restored") return "the hub was restored from a backup, and cannot tell how this reply ended";
  if (stopReason === "quota_exceeded") return "your storage quota is used up; delete or clear a conversation";
  if (state === "cancelled") return "the reply was stopped";
  if (state === "refused") return "the agent refused";
  return `the reply failed${stopReason && stopReason !== "error" ? ` (${stopReason})` : ""}`;
}
