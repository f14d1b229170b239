import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, inject, test } from "vitest";
import { queryPostgres } from "../support/database.js";
import { scratchStore, testHub } from "../support/hub.js";

// A statement on a large table takes as long. It is longer than both the server and the hub wait for any other.
const SLOW_UPDATE = `
  create function slowly() returns trigger language plpgsql as $$ begin perform pg_sleep(21); return null; end $$;
  create trigger slowly after update of version on format execute function slowly()`;

test("an upgrade takes as long as its store needs, and a second node waits for it", async () => {
  const { databaseUrl } = await scratchStore();
  await queryPostgres(databaseUrl, gunzipSync(readFileSync("test/fixtures/format-1-busy.sql.gz")).toString());
  await queryPostgres(databaseUrl, SLOW_UPDATE);
  const { streaming } = JSON.parse(readFileSync("test/fixtures/format-1-busy.postgres.json", "utf8"));
  const nodes = await Promise.all([1, 2].map(() => testHub({ databaseUrl, redisUrl: inject("redisUrl") })));
  for (const node of nodes) {
    expect(await node.message(streaming.conversationId, streaming.replyId)).toMatchObject({ body: "only in the log" });
  }
});
