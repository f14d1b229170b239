import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/hub.js";
import { hubProcess } from "../support/process.js";

const MiB = 1024 * 1024;
const stretch = (id, at) => `蜂 ${id}.${at} `.padEnd(MiB - 2, "x");

test("starts on a store of format 1 whose streaming replies outgrow its heap", async () => {
  const dataDir = scratchFolder();
  const file = join(dataDir, "waggle.db");
  writeFileSync(file, gunzipSync(readFileSync("test/fixtures/format-1.db.gz")));
  const { agentId, conversationId, replyId, lease } = JSON.parse(readFileSync("test/fixtures/format-1.json", "utf8"));

  // Each reply has 8 MiB in the log, of which a fold has also written the first 3 into its row.
  const ids = Array.from("abcdefghijkl");
  const db = new Database(file);
  const model = db.prepare("select * from messages where id = ?").get(replyId);
  const insert = db.prepare(`insert into messages values (${Object.keys(model).map((name) => `@${name}`)})`);
  let { version } = db.prepare("select version from agents").get();
  db.transaction(() => {
    for (const [index, id] of ids.entries()) {
      for (let at = 0; at < 8; at++) {
        const entries = [[conversationId, id, { bodyAppend: stretch(id, at), bodyFrom: at * MiB }]];
        version++;
        if (at === 2) {
          const body = Buffer.from([0, 1, 2].map((each) => stretch(id, each)).join(""));
          insert.run({ ...model, id, offset: 100 + index, version, body, size: body.length });
          entries.push([conversationId, id]);
        }
        db.prepare('insert into "patchLog" values (?, ?, ?)').run(agentId, version, JSON.stringify([0, ...entries]));
      }
    }
    db.prepare("update agents set version = ?").run(version);
  })();
  db.close();

  const hub = await hubProcess({
    store: { dataDir },
    args: ["--lease-seconds", "600"],
    env: { NODE_OPTIONS: "--max-old-space-size=96" },
  });
  for (const id of ids) {
    const body = { body_append: "!", body_from: 8 * MiB };
    const path = `/api/v1/runtime/conversations/${conversationId}/messages/${id}`;
    expect((await hub.call("PATCH", path, { token: lease, body })).status).toBe(200);
    const expected = `${Array.from({ length: 8 }, (_, at) => stretch(id, at)).join("")}!`;
    expect(hash("sha256", (await hub.message(conversationId, id)).body)).toBe(hash("sha256", expected));
  }
  expect((await hub.message(conversationId, replyId)).body).toBe("only in the log");
});
