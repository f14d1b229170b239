// `waggle serve`, broken on purpose: when a reply ends, it loses or doubles text that it has acknowledged.

import { Command } from "commander";
import { addServeCommand } from "../../dist/cli/commands/serve.js";
import { PatchLog } from "../../dist/hub/ledger/patch-log.js";

const HARMS = { lose: (body) => body.slice(0, 1), double: (body) => body + body };
const { save } = PatchLog.prototype;

PatchLog.prototype.save = function (message) {
  if (message.role === "agent" && message.state !== "streaming") {
    // These replies are too small for blobs, so every piece of their bodies is text.
    const body = HARMS[process.env.HARM](message.body.join(""));
    Object.assign(message, { body: [body], bodyBytes: Buffer.byteLength(body) });
  }
  save.call(this, message);
};

const program = new Command();
addServeCommand(program);
await program.parseAsync();
