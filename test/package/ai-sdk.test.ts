// The adapter's tests, on the installed package beside the oldest and the newest `ai` of each accepted major version.

import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startNode } from "../support/process.js";
import { emptyProject, INSTALL_MS, npm, pack } from "./npm.js";

const { peerDependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const [oldest6, oldest7] = peerDependencies.ai.match(/[\d.]+/g);

/** Each `ai`, with the `@ai-sdk/react` of its time. */
const VERSION_6 = [
  [oldest6, "3.0.306"],
  ["6", "3"],
];
const VERSION_7 = [
  [oldest7, "4.0.141"],
  ["7", "4"],
];
/** Version 7 needs Node 22, and `.ci/run` comes here on Node 20 and on Node 24. */
const versions = Number.parseInt(process.versions.node, 10) < 22 ? VERSION_6 : VERSION_7;

const USAGE = `
  import { useChat } from "@ai-sdk/react";
  import { type LanguageModel, streamText, tool } from "ai";
  import type { Prompt, ReplyContext } from "waggle-harness";
  import { createChatTransport, markRetries, modelMessages, pipeToReply, streamToReply } from "waggle-harness/ai-sdk";
  import type { Client } from "waggle-harness/client";
  import { z } from "zod";

  const tools = { double: tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n * 2 }) };
  export const answer = async (model: LanguageModel, context: Prompt | ReplyContext) =>
    pipeToReply(streamText({ model, tools, messages: await modelMessages(context), experimental_transform: markRetries }), context);
  export const converse = (model: LanguageModel, context: Prompt | ReplyContext) =>
    streamToReply(context, (messages) => streamText({ model, tools, messages }), { tools, messageMetadata: ({ part }) => ({ last: part.type }) });
  export const usePage = (client: Client) => useChat({ transport: createChatTransport(client) });`;

// Inside the checkout, so that the tests find vitest and the native modules that are built there.
mkdirSync(".cache", { recursive: true });
const root = mkdtempSync(resolve(".cache/ai-sdk-"));
let tarball;
beforeAll(async () => {
  tarball = await pack(root);
}, INSTALL_MS);
afterAll(() => rmSync(root, { recursive: true, force: true }));

test.each(versions)("installs, compiles and works beside ai@%s", { timeout: INSTALL_MS }, async (ai, react) => {
  // `@ai-sdk/react` would bring a copy of its own.
  const cwd = emptyProject(join(root, ai), { dependencies: { ai }, overrides: { ai: "$ai" } });
  const reacts = ["react", "react-dom"].map((name) => `${name}@${devDependencies[name]}`);
  await npm(["install", "--omit=optional", `@ai-sdk/react@${react}`, ...reacts], cwd);
  await npm(["install", "--omit=optional", tarball], cwd);

  writeFileSync(join(cwd, "usage.ts"), USAGE);
  for (const name of ["test", "examples", "vite.config.ts"]) cpSync(name, join(cwd, name), { recursive: true });
  const flags = "--ignoreConfig --strict --noEmit --skipLibCheck --module nodenext --jsx react-jsx --types node".split(
    " ",
  );
  const programs = ["usage.ts", "examples/chat-app/page/main.tsx"];
  const tsc = startNode([resolve("node_modules/typescript/bin/tsc"), ...flags, ...programs], { cwd });
  expect(await tsc.exited).toMatchObject({ code: 0, stdout: "" });

  const names = [
    "chat-transport",
    "pipe-to-reply",
    "stock-transport.long",
    "tool-answers.long",
    ...(ai.startsWith("6") ? [] : ["ai-sdk-7"]),
  ];
  // The project `browser` has run these on a recent version 6.
  const pages = ai === "6" ? [] : ["chat-app", "react-hook"];
  const include = [
    ...names.map((name) => `test/adapters/${name}.test.ts`),
    ...pages.map((name) => `test/browser/${name}.test.ts`),
  ];
  const settings = {
    include,
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  };
  writeFileSync(join(cwd, "vitest.config.js"), `export default ${JSON.stringify({ test: settings })};`);
  const vitest = startNode([resolve("node_modules/vitest/vitest.mjs"), "run"], { cwd, env: { NO_COLOR: "1" } });
  const { code, stdout, stderr } = await vitest.exited;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(`Test Files  ${include.length} passed`);
});
