import { createHash } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, startDemo } from "./waggle.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

test("lists, searches and reads, as tool calls, and says that it has no model", async () => {
  const root = folderWith({
    "a note.md": "One\r\nHoney ```\r\n",
    "src/b.ts": "// honey\n",
    "node_modules/c.js": "honey",
  });
  symlinkSync("src/b.ts", join(root, "link.ts"));
  const { ask, waggle } = await startDemo(root);
  expect((await ask("what can you do?")).body).toContain("no model");
  expect(await ask("\r\n LIST \r\n")).toMatchObject({
    body: "```\na note.md\nlink.ts\nnode_modules/\nsrc/\n```\n",
    parts: [
      { type: "tool_use", name: "list" },
      { type: "tool_result", content: "4 entries" },
    ],
  });
  expect((await ask("search HONEY")).body).toBe(
    "````\na note.md:2: Honey ```\nlink.ts:1: // honey\nsrc/b.ts:1: // honey\n````\n",
  );
  expect((await ask('read "a note.md"')).body).toBe("One\r\nHoney ```\r\n");
  expect(await ask("read src/b.ts")).toMatchObject({
    body: "// honey\n",
    parts: [{ type: "tool_use" }, { kind: "code", data: { language: "ts" } }, { type: "tool_result" }],
  });
  expect((await ask("/list src")).body).toBe("```\nb.ts\n```\n");
  expect((await waggle.run(["ask", "demo", "--set", "mode=read-only", "run true"])).stdout).toContain("read only");
  const attached = await waggle.run(["ask", "demo", "--attach", join(root, "link.ts"), "what is this?"]);
  expect(attached.stdout).toContain(sha256("// honey\n"));
});

test("asks which file to read, and reads it", async () => {
  const { waggle } = await startDemo(folderWith({ "a.md": "first", "b.md": "second" }));
  const terminal = waggle.onTerminal(["ask", "demo", "choose"]);
  await terminal.shows("2) b.md");
  terminal.type("2\r");
  await terminal.shows("second");
  expect(await terminal.exited).toBe(0);
});
