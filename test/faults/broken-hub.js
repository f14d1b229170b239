// Loaded into a hub to break it on purpose: when a reply ends, it loses or doubles text that it has acknowledged.

import { PatchLog } from "../../dist/hub/ledger/patch-log.js";

const HARMS = { lose: (body) => body.slice(0, 1), double: (body) => body + body };
const { save } = PatchLog.prototype;

PatchLog.prototype.save = function (message) {
  if (message.role === "agent" && message.state !== "streaming") message.body = HARMS[process.env.HARM](message.body);
  save.call(this, message);
};
