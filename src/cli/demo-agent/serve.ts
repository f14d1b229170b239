import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "../../client/index.js";
import { loadAgentKeyPair, type ServedAgent, serveAgent } from "../../harness/index.js";
import { note } from "../output.js";
import { answer, COMMANDS, MODE } from "./answer.js";
import { Folder } from "./folder.js";

const NAME = "demo";
const KEY_FILE = "demo-agent.key";

/** Enrols the example agent if the hub does not know it, and serves it on the folder `root`. */
export async function serveDemoAgent(
  admin: Client,
  { root, dataDir }: { root: string; dataDir: string },
): Promise<ServedAgent> {
  const keyFile = join(dataDir, KEY_FILE);
  const known = (await admin.listAgents()).find(({ name, enrolled }) => name.toLowerCase() === NAME && enrolled);
  // A key that is left over has been revoked.
  if (!known) rmSync(keyFile, { force: true });
  const keys = loadAgentKeyPair(keyFile);
  const { id } =
    known ?? (await admin.addAgent({ name: NAME, publicKey: Buffer.from(keys.publicKey).toString("base64") }));
  const folder = await Folder.open(root, dataDir);
  return serveAgent({
    hubUrl: admin.hubUrl,
    agentId: id,
    keys,
    terminal: { cwd: root },
    settings: [MODE],
    commands: COMMANDS,
    onPrompt: (prompt) => answer(prompt, folder),
    onError: (error) => note(`the example agent: ${error.message}`),
  });
}
