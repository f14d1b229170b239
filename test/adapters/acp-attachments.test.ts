import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { acpStage, textBlock } from "./stage.js";

const BINARY = Buffer.from([0x89, 0, 0xff]);
const binaryFile = (name, type) => new File([BINARY], name, { type });
const link = (name) => [
  textBlock(expect.stringContaining(JSON.stringify(name))),
  expect.objectContaining({ type: "resource_link", name, size: BINARY.length }),
];
const linkedPaths = (prompts) =>
  prompts.flatMap(({ prompt }) =>
    prompt.flatMap(({ uri, type }) => (type === "resource_link" ? fileURLToPath(uri) : [])),
  );

test.each([
  [
    { image: true, embeddedContext: true },
    [
      { type: "image", mimeType: "image/png", data: "iQD/" },
      { type: "resource", resource: { uri: "attachment:a%20b.ts", mimeType: "video/mp2t", text: "let é" } },
      { type: "resource", resource: { uri: "attachment:c.pdf", mimeType: "application/pdf", blob: "iQD/" } },
    ],
  ],
  [{}, [...link("p.png"), textBlock('The attached file "a b.ts":\n\nlet é'), ...link("c.pdf")]],
])("embeds what an agent that accepts %j can read, and links the rest", async (accepts, blocks) => {
  const { chat, received } = await acpStage({ capabilities: { promptCapabilities: accepts } });
  const attached = await chat.attach(
    binaryFile("p.png", "image/png"),
    new File(["\ufefflet é"], "a b.ts", { type: "video/mp2t" }),
    binaryFile("c.pdf", "application/pdf"),
    binaryFile("budget.xlsx"),
    binaryFile("photo.heic", "image/heic"),
  );
  expect(await chat.ask([], attached)).toMatchObject({ state: "completed", parts: [] });
  const prompts = received("session/prompt");
  expect(prompts[0].prompt).toEqual([textBlock("[]"), ...blocks, ...link("budget.xlsx"), ...link("photo.heic")]);
  expect(readFileSync(linkedPaths(prompts).at(-1))).toEqual(BINARY);
});

test("keeps a file of any name inside a private folder, apart from others of that name", async () => {
  const { chat, received } = await acpStage();
  const names = [
    "../../up.bin",
    "..",
    "/root.bin",
    "a\\b.bin",
    "$(id) #1?.bin",
    "-rf",
    `${"预".repeat(200)}.xlsx`,
    "a",
    "a",
  ];
  await chat.ask([], await chat.attach(...names.map((name) => binaryFile(name))));
  const paths = linkedPaths(received("session/prompt"));
  expect(new Set(paths).size).toBe(names.length);
  const root = dirname(dirname(paths[0]));
  expect(statSync(root).mode & 0o777).toBe(0o700);
  for (const path of paths) {
    expect([dirname(dirname(path)), readFileSync(path)]).toEqual([root, BINARY]);
    expect(basename(path)).toMatch(/^\w[\w.-]*$/);
  }
  expect(paths[6]).toMatch(/\.xlsx$/);
});

test("keeps files through the agent's exit, and removes them with their conversation and when the agent stops", async () => {
  const { chat, converse, client, received, stop } = await acpStage();
  const chats = [chat, await converse(), await converse()];
  for (const one of chats) await one.ask([], await one.attach(binaryFile("budget.xlsx")));
  const paths = linkedPaths(received("session/prompt"));
  const existing = () => paths.map((path) => existsSync(path));
  await chat.ask([["exit", 1]]);
  expect(existing()).toEqual([true, true, true]);
  await client.clearConversation(chats[0].id);
  await client.deleteConversation(chats[1].id);
  await expect.poll(existing).toEqual([false, false, true]);
  await stop();
  expect(existsSync(dirname(dirname(paths[2])))).toBe(false);
});

test("reads an attached UTF-16 file in either byte order", async () => {
  const { chat, received } = await acpStage();
  const little = Buffer.from("\ufeffgrüß", "utf16le");
  await chat.ask(
    [],
    await chat.attach(...[little, Buffer.from(little).swap16()].map((bytes) => new File([bytes], "a.txt"))),
  );
  const quoted = { text: expect.stringMatching(/\n\ngrüß$/) };
  expect(received("session/prompt")[0].prompt.slice(1)).toMatchObject([quoted, quoted]);
});
