// A hub on a real file system of a few megabytes, mounted in a namespace of its own.

import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ADMIN_KEY, hubApi, scratchFolder } from "../support/hub.js";
import { plainAgent, refusalOf, started } from "../support/plain-harness.js";
import { startProcess, WAGGLE } from "../support/process.js";

test("a full disk refuses writes clearly, and the hub goes on when there is room", async () => {
  const disk = scratchFolder();
  const script = 'mount -t tmpfs -o size=8m tmpfs "$1" && exec "$2" "$3" serve --data "$1/data" --port 0';
  const args = ["--mount", "--map-root-user", "sh", "-c", script, "sh", disk, process.execPath, WAGGLE];
  const serving = startProcess("unshare", args, { env: { WAGGLE_ADMIN_KEY: ADMIN_KEY } });
  const hub = hubApi((await serving.printed(/http:\/\/127\.0\.0\.1:\d+/))[0]);
  const agent = await plainAgent(hub);
  const reply = await started(hub, agent);
  const chunk = "x".repeat(200_000);
  let stored = 0;
  const append = () => agent.patch(reply, { body_append: chunk, body_from: stored }, `at-${stored}`);

  const filler = `/proc/${serving.child.pid}/root${disk}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(8 << 20))).toThrow("ENOSPC");
  let answer = await append();
  for (; answer.status === 200 && stored < 8 << 20; answer = await append()) stored += chunk.length;
  expect(refusalOf(answer)).toBe("507 store_full");
  expect(answer.body.error.message).toContain("disk is full");
  expect(await hub.message(reply.conversationId, reply.replyId)).toMatchObject({
    bodyBytes: stored,
    state: "streaming",
  });

  rmSync(filler);
  expect((await append()).status).toBe(200);
  expect((await hub.message(reply.conversationId, reply.replyId)).bodyBytes).toBe(stored + chunk.length);
});
