import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** Uploads a file, and answers as `hub.call` does. */
export const upload = (hub, conversationId, body, token = undefined) =>
  hub.call("POST", `/api/v1/conversations/${conversationId}/attachments?name=file`, { token, body });

/** Reading a database's file drops this process's locks on it, so the hub must have a process of its own. */
export const filesHolding = (folder, text) =>
  readdirSync(folder).filter((name) => readFileSync(join(folder, name)).includes(text));
