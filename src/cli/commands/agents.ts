import type { Command } from "commander";
import type { Agent } from "../../client/index.js";
import { FINDING_THE_HUB, findAgent, hubClient, listingAdvice } from "../hub-client.js";
import { type DataFlag, dataOption } from "../hub-flags.js";
import { oneLine, print, printTable } from "../output.js";

interface Flags extends DataFlag {
  all?: boolean;
  json?: boolean;
  publicKey?: string;
}

/** `waggle agents add`, `list` and `revoke` */
export function addAgentsCommand(program: Command): void {
  const agents = program.command("agents").description("add, list and revoke agents");
  const subcommand = (name: string, description: string): Command =>
    agents.command(name).description(description).addOption(dataOption()).addHelpText("after", FINDING_THE_HUB);

  subcommand("add", "add an agent, and print how to connect it")
    .argument("<name>", "what people will call it")
    .option("--public-key <base64>", "enrol this key, instead of making an enrolment token")
    .option("--json", "print the hub's answer as JSON")
    .action(add);
  subcommand("list", "list the agents and whether they are online")
    .option("--all", "also list revoked agents that still have conversations")
    .option("--json", "print JSON")
    .action(list);
  subcommand("revoke", "disconnect an agent and refuse its key from now on")
    .argument("<agent>", "the agent's name or id")
    .action(revoke);
}

async function add(name: string, flags: Flags): Promise<void> {
  const client = await hubClient(flags);
  const agent = await client.addAgent({ name, publicKey: flags.publicKey });
  if (flags.json) return print(JSON.stringify(agent));
  print(`Added ${label(agent)}.`);
  if (!agent.enrollToken) return;
  const { hubUrl } = await client.me();
  print("\nConnect it within 15 minutes. For a coding agent that speaks ACP:\n");
  print(`  waggle run --hub ${hubUrl} --token ${agent.enrollToken} -- COMMAND`);
  print("\nIn your own code, give serveAgent that URL as hubUrl and that token as enrollToken.");
}

async function list(flags: Flags): Promise<void> {
  const agents = await (await hubClient(flags)).listAgents({ includeRevoked: flags.all });
  if (flags.json) return print(JSON.stringify(agents));
  if (agents.length === 0) return print('No agents yet. Add one with "waggle agents add NAME".');
  printTable([["ID", "STATE", "NAME"], ...agents.map((agent) => [agent.id, stateOf(agent), agent.name])]);
}

function stateOf({ revoked, online, enrolled }: Agent): string {
  if (revoked) return "revoked";
  if (online) return "online";
  return enrolled ? "offline" : "invited";
}

async function revoke(nameOrId: string, flags: Flags): Promise<void> {
  const client = await hubClient(flags);
  const agent = await findAgent(client, nameOrId);
  await client.revokeAgent(agent.id);
  print(`Revoked ${label(agent)}.`);
  const { conversations } = await client.listConversations(agent.id, { limit: 1 });
  if (conversations.length > 0) print(`Its history and share links stay; ${listingAdvice(agent)}.`);
}

function label({ name, id }: Agent): string {
  return oneLine(`${name} (${id})`);
}
