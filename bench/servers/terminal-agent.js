// An agent that shares a terminal which runs one `sh` script.

import { loadAgentKeyPair, serveAgent } from "waggle-harness";

const [hubUrl, enrollToken, keyFile, script] = process.argv.slice(2);
const terminal = { shell: "sh", args: ["-c", script] };
await serveAgent({ hubUrl, enrollToken, keys: loadAgentKeyPair(keyFile), terminal, onPrompt() {} });
process.on("SIGTERM", () => process.exit());
