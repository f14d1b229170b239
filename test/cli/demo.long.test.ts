import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { folderWith, startDemo } from "./waggle.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

test("a 5 MB file with CJK and emoji arrives byte for byte, and again from history after a restart", {
  timeout: 180_000,
}, async () => {
  const lines = Array.from({ length: 111_000 }, (_, n) => `${n} 蜜蜂的舞蹈 🐝👩‍🔬 naïve${n % 3 ? "\n" : "\r\n"}`);
  const text = `\ufeff${lines.join("")}no line end`;
  expect(Buffer.byteLength(text)).toBeGreaterThan(5_000_000);
  const root = folderWith({ "big.txt": text });
  const first = await startDemo(root);
  const { code, stdout } = await first.waggle.run(["ask", "demo", "read big.txt"]);
  expect([code, sha256(stdout)]).toEqual([0, sha256(text)]);
  expect(await first.demo.kill("SIGINT")).toMatchObject({ code: 0, stderr: "" });

  const second = await startDemo(root, first.dataDir);
  expect(second.agentId).toBe(first.agentId);
  const exported = await second.waggle.run(["export", "--agent", "demo", "--format", "json"]);
  expect(sha256(JSON.parse(exported.stdout).messages[1].body)).toBe(sha256(text));
  expect((await second.ask("list")).body).toContain("big.txt");
});

test("refuses dotfiles, keys, the hub's data, binary files and anything outside, through links too", async () => {
  const outside = folderWith({ "private.txt": "SECRET" });
  const root = folderWith({
    ".env": "SECRET",
    ".git/config": "SECRET",
    "server.PEM": "SECRET",
    id_ed25519: "SECRET",
    "renamed.txt": `-----BEGIN ${"OPENSSH PRIVATE"} KEY-----\nSECRET`,
    "image.bin": Buffer.from([0xff, 0, ...Buffer.from("SECRET")]),
    "data/notes.txt": "SECRET",
  });
  symlinkSync(join(outside, "private.txt"), join(root, "to-file"));
  symlinkSync(outside, join(root, "to-folder"));
  symlinkSync(".env", join(root, "to-hidden"));
  execFileSync("mkfifo", [join(root, "pipe")]);
  const { ask } = await startDemo(root, join(root, "data"));
  const refusals = {
    "read .env": /hidden/,
    "list .git": /hidden/,
    "read to-hidden": /hidden/,
    "read server.PEM": /key/,
    "read id_ed25519": /key/,
    "read renamed.txt": /key/,
    "read image.bin": /binary/,
    "read data/notes.txt": /the hub/,
    "list ..": /outside/,
    [`read ${join(outside, "private.txt")}`]: /outside/,
    [`read ${join(outside, "missing.txt")}`]: /outside/,
    "read to-file": /outside/,
    "read to-folder/private.txt": /outside/,
    "list to-folder": /outside/,
    "read pipe": /not a file/,
    "read missing.txt": /does not exist/,
  };
  for (const [text, reason] of Object.entries(refusals)) {
    expect(await ask(text), text).toMatchObject({ state: "refused", body: expect.stringMatching(reason) });
  }
  expect((await ask("search SECRET")).body).toBe("No line has that text.\n");
  expect((await ask("list")).body).toBe("```\nimage.bin\npipe\nrenamed.txt\n```\n");
});

test("runs a command in the shared terminal, and only when it is allowed", async () => {
  const root = folderWith({});
  const { waggle, client, agentId } = await startDemo(root);
  expect(await waggle.run(["ask", "demo", "run touch made"])).toMatchObject({ code: 1 });
  expect(existsSync(join(root, "made"))).toBe(false);

  let shared = "";
  const onOutput = (bytes) => {
    shared += Buffer.from(bytes);
  };
  const watcher = await client.openTerminal({ agentId, mode: "watch", onOutput });
  onTestFinished(() => watcher.close());
  const terminal = waggle.onTerminal(["ask", "demo", 'run touch made; echo "$((6 * 7))[$WAGGLE_ADMIN_KEY]"']);
  await terminal.shows("y/N");
  terminal.type("y\r");
  await terminal.shows("42[]");
  expect(await terminal.exited).toBe(0);
  expect(existsSync(join(root, "made"))).toBe(true);
  await expect.poll(() => shared).toContain("42[]");
});

test("draws its folder on the canvas, and draws over the last drawing", async () => {
  const root = folderWith({ "src/deep/a.ts": "", "docs/b.md": "", ".git/c": "" });
  const { waggle, ask, client, agentId } = await startDemo(root);
  const canvas = await client.openCanvas({ agentId, canvasId: (await ask("draw")).conversationId });
  onTestFinished(() => canvas.close());
  const texts = () => readCanvas(canvas.doc).shapes.map(({ text }) => text);
  await expect.poll(texts).toHaveLength(4);
  expect(texts()).toEqual(expect.arrayContaining(["deep/\n· a.ts", "docs/\n· b.md"]));
  expect(readCanvas(canvas.doc).arrows).toHaveLength(3);

  rmSync(join(root, "src"), { recursive: true });
  await waggle.run(["ask", "demo", "--continue", "draw"]);
  await expect.poll(texts).toHaveLength(2);
});

test("keeps its hub running when its agent is revoked, and starts again with a new one", async () => {
  const root = folderWith({ "a.txt": "a" });
  const first = await startDemo(root);
  await first.client.revokeAgent(first.agentId);
  await first.demo.printed(/The hub keeps running/);
  expect(await first.client.addAgent({ name: "another" })).toMatchObject({ name: "another" });
  expect(await first.demo.kill("SIGINT")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^waggle: .*revoked.*\n$/),
  });
  const again = await startDemo(root, first.dataDir);
  expect((await again.waggle.run(["ask", "demo", "read a.txt"])).stdout).toBe("a");
});
