import type { Command } from "commander";
import type { Client, SessionPlace } from "../../client/index.js";
import { addPlaceFlags, placeOf } from "../ask/workspace.js";
import { FINDING_THE_HUB, findAgent, findAgentEvenIfRevoked, hubClient } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";
import { oneLine, print, printTable } from "../output.js";

/** `waggle conversations list`, `sessions`, `fork`, `archive`, `unshare` and `delete` */
export function addConversationsCommand(program: Command): void {
  const conversations = program
    .command("conversations")
    .description("list, fork, archive, unshare and delete conversations");
  const subcommand = (name: string, description: string): Command =>
    conversations.command(name).description(description).addOption(dataOption()).addHelpText("after", FINDING_THE_HUB);

  subcommand("list", "list an agent's conversations, the most recently active first")
    .argument("<agent>", "the agent's name or id; it may have been revoked")
    .option("--json", "print JSON")
    .action(list);
  addPlaceFlags(subcommand("sessions", 'list the sessions that an agent keeps by itself, for "waggle ask --session"'))
    .argument("<agent>", "the agent's name or id")
    .option("--json", "print JSON")
    .action(listSessions);
  subcommand("fork", "start a conversation that goes on from this one's history, and print its id")
    .argument("<conversation>", "the conversation's id")
    .action(fork);
  subcommand("archive", "take a conversation out of the inbox; a host removes its worktree if that is clean")
    .argument("<conversation>", "the conversation's id")
    .action(archive);
  subcommand("unshare", "revoke every share link of a conversation")
    .argument("<conversation>", "the conversation's id")
    .action(unshare);
  subcommand("delete", "delete a conversation for good, with its files, canvas and share links")
    .argument("<conversation>", "the conversation's id")
    .action(remove);
}

async function allPages<Page extends { nextCursor?: string }>(
  read: (cursor?: string) => Promise<Page>,
): Promise<Page[]> {
  const pages: Page[] = [];
  let cursor: string | undefined;
  do {
    const page = await read(cursor);
    pages.push(page);
    cursor = page.nextCursor;
  } while (cursor);
  return pages;
}

async function list(nameOrId: string, flags: DataFlag & { json?: boolean }): Promise<void> {
  const client = await hubClient(flags);
  const agent = await findAgentEvenIfRevoked(client, nameOrId);
  const pages = await allPages((cursor) => client.listConversations(agent.id, { cursor }));
  const conversations = pages.flatMap((page) => page.conversations);
  if (flags.json) return print(JSON.stringify(conversations));
  if (conversations.length === 0) return print(oneLine(`${agent.name} has no conversation yet.`));
  const rows = conversations.map(({ id, lastActivityAt, title = "Untitled" }) => [id, lastActivityAt, title]);
  printTable([["ID", "LAST ACTIVE", "TITLE"], ...rows]);
}

async function listSessions(nameOrId: string, flags: DataFlag & SessionPlace & { json?: boolean }): Promise<void> {
  const client = await hubClient(flags);
  const agent = await findAgent(client, nameOrId);
  const pages = await allPages((cursor) => client.listSessions(agent.id, { cursor, ...placeOf(flags) }));
  const sessions = pages.flatMap((page) => page.sessions);
  if (flags.json) return print(JSON.stringify(sessions));
  if (sessions.length === 0) return print(oneLine(`${agent.name} has no session yet.`));
  const rows = sessions.map(({ id, updatedAt = "-", conversationId = "-", title = "Untitled" }) => [
    id,
    updatedAt,
    conversationId,
    title,
  ]);
  printTable([["SESSION", "LAST ACTIVE", "CONVERSATION", "TITLE"], ...rows]);
}

async function fork(id: string, flags: DataFlag): Promise<void> {
  print((await (await hubClient(flags)).forkConversation(id)).id);
}

/** What stays of a conversation's worktree. A host that cannot say now keeps all work just the same. */
const keptOf = (client: Client, id: string): Promise<string | undefined> =>
  client.getWorktreeStanding(id).then(
    ({ kept }) => kept,
    () => undefined,
  );

async function archive(id: string, flags: DataFlag): Promise<void> {
  const client = await hubClient(flags);
  await client.archiveConversation(id);
  print(`Archived ${id}.`);
  const kept = await keptOf(client, id);
  if (kept) print(oneLine(kept));
}

async function unshare(id: string, flags: DataFlag): Promise<void> {
  const client = await hubClient(flags);
  const shares = await client.listShares(id);
  for (const share of shares) await client.revokeShare(id, share.id);
  print(`Revoked ${shares.length} share ${shares.length === 1 ? "link" : "links"}.`);
}

async function remove(id: string, flags: DataFlag): Promise<void> {
  const client = await hubClient(flags);
  const kept = await keptOf(client, id);
  await client.deleteConversation(id);
  print(`Deleted ${id}.`);
  if (kept) print(oneLine(kept));
}
