// A conversation that has begun with an agent which shares a folder.

import { onTestFinished } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY, testHub } from "../support/hub.js";
import { served } from "./agent.js";

export async function begunIn(folder, options = {}, hubOptions = {}) {
  const hub = await testHub(hubOptions);
  const own = await served(hub, () => {}, { folder, ...options });
  const { agentId, conversationId } = own;
  const client = createClient({ hubUrl: hub.url, token: ADMIN_KEY });
  onTestFinished(() => client.close());
  await (await own.ask("begin")).reaches({ state: "completed" });
  return {
    ...own,
    hub,
    client,
    changes: (options?) => client.getChanges(conversationId, options),
    paths: (typed) => client.findPaths(agentId, typed, { conversationId }),
    /** All pages of a file's diff. */
    async diff(file, id = conversationId) {
      let page = { patch: "", nextCursor: undefined };
      let whole = "";
      do {
        page = await client.getFileDiff(id, file, { cursor: page.nextCursor });
        whole += page.patch;
      } while (page.nextCursor);
      return whole;
    },
  };
}
