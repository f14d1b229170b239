// The package as its users get it: installed into an empty folder, from a tarball and from a git URL.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build } from "vite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ADMIN_KEY } from "../support/hub.js";
import { hubProcess, startNode, startProcess } from "../support/process.js";
import { emptyProject, INSTALL_MS, npm, pack } from "./npm.js";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const root = mkdtempSync(join(tmpdir(), "waggle-package-"));

let tarball;
beforeAll(async () => {
  tarball = await pack(root);
}, INSTALL_MS);
afterAll(() => rmSync(root, { recursive: true, force: true }));

async function install(name, ...args) {
  const folder = emptyProject(join(root, name));
  await npm(["install", ...args], folder);
  return folder;
}

/** A program that names every value and every type of every entry point. */
async function programUsingEveryExport(folder) {
  const { default: ts } = await import("typescript");
  const entries = Object.entries(manifest.exports).filter(([, target]) => target.types);
  const fileOf = ({ types }) => join(folder, "node_modules", manifest.name, types);
  const program = ts.createProgram(
    entries.map(([, target]) => fileOf(target)),
    { module: ts.ModuleKind.NodeNext },
  );
  const checker = program.getTypeChecker();
  return entries
    .map(([path, target], index) => {
      const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(fileOf(target))));
      expect(symbols.length).toBeGreaterThan(0);
      const names = symbols.map(({ name }) => `${name} as ${name}${index}`);
      return `export { ${names.join(", ")} } from "${join(manifest.name, path)}";`;
    })
    .join("\n");
}

describe.each([
  ["a tarball", () => tarball],
  ["a git URL", () => `git+file://${resolve(".")}`],
])("installed from %s", (name, source) => {
  let folder;
  beforeAll(async () => {
    const peers = [...Object.keys(manifest.peerDependencies), "@types/node"];
    folder = await install(
      name.replaceAll(" ", "-"),
      source(),
      ...peers.map((peer) => `${peer}@${manifest.devDependencies[peer]}`),
    );
  }, INSTALL_MS);

  test("waggle demo serves the console and answers waggle ask", async () => {
    const waggle = (...args) =>
      startProcess(join(folder, "node_modules/.bin/waggle"), args, {
        cwd: folder,
        env: { WAGGLE_DATA: join(root, `${name} data`) },
      });
    const [, url] = await waggle("demo", "--port", "0").printed(/(http:\S+)\/#sign-in=/);
    const [, script] = (await (await fetch(url)).text()).match(/<script[^>]* src="([^"]+)"/);
    expect((await fetch(url + script)).headers.get("content-type")).toContain("javascript");
    const answer = await waggle("ask", "demo", "read package.json").exited;
    expect(answer).toMatchObject({ code: 0, stdout: readFileSync(join(folder, "package.json"), "utf8") });
  });

  test("each library in the command's bundle has the text of its licence", () => {
    const licences = readFileSync(join(folder, "node_modules", manifest.name, "dist/cli/licenses.md"), "utf8");
    const [, ...entries] = licences.split(/^## (?=\S+ - \d)/m);
    expect(entries.map((entry) => entry.split(" ")[0])).toContain("commander");
    expect(entries.filter((entry) => !/copyright/i.test(entry))).toEqual([]);
  });

  test("a file that uses every export compiles under strict", { timeout: 300_000 }, async () => {
    writeFileSync(join(folder, "every-export.ts"), await programUsingEveryExport(folder));
    const flags = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node", "every-export.ts"];
    const { stdout } = await startNode([resolve("node_modules/typescript/bin/tsc"), ...flags], { cwd: folder }).exited;
    // Other packages' declarations are checked too, since that is what finds a missing type; their own faults are theirs.
    expect(
      stdout.split("\n").filter((line) => /^(error|every-export|node_modules\/waggle-harness)/.test(line)),
    ).toEqual([]);
  });
});

describe("installed without optional dependencies", () => {
  let folder;
  beforeAll(async () => {
    folder = await install("bare", "--omit=optional", tarball);
  }, INSTALL_MS);

  test("the SDK and the client work", async () => {
    const hub = await hubProcess();
    const program = `
      import { generateAgentKeyPair, serveAgent } from "waggle-harness";
      import { createClient } from "waggle-harness/client";
      const hubUrl = "${hub.url}";
      const client = createClient({ hubUrl, token: "${ADMIN_KEY}" });
      const { id, enrollToken } = await client.addAgent({ name: "echo" });
      const onPrompt = ({ text, reply }) => reply.appendBody(text);
      const agent = await serveAgent({ hubUrl, enrollToken, keys: generateAgentKeyPair(), onPrompt });
      const conversation = await client.createConversation(id);
      const { replyId } = await client.send(conversation.id, "echoed");
      for await (const { text } of client.followReply(conversation.id, replyId)) process.stdout.write(text ?? "");
      await agent.stop();`;
    const result = await startNode(["--input-type=module", "--eval", program], { cwd: folder }).exited;
    expect(result).toMatchObject({ code: 0, stdout: "echoed" });
  });

  test("the hub says what to install", async () => {
    const serve = startProcess(join(folder, "node_modules/.bin/waggle"), ["serve", "--data", join(folder, "data")]);
    expect(await serve.exited).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^waggle: .*npm install better-sqlite3.*\n$/),
    });
  });

  test.each(["client", "ai-sdk", "react"])("%s bundles for a browser with no Node built-ins", async (name) => {
    const entry = join(folder, "app.js");
    writeFileSync(entry, `export * from "waggle-harness/${name}";`);
    const options = {
      write: false,
      lib: { entry, formats: ["es"] },
      rolldownOptions: { external: Object.keys(manifest.peerDependencies) },
    };
    const [{ output }] = await build({ root: folder, configFile: false, logLevel: "silent", build: options });
    const modules = output.flatMap(({ moduleIds = [] }) => moduleIds);
    expect(modules.some((id) => id.includes("/dist/client/"))).toBe(true);
    expect(modules.filter((id) => /browser-external|^node:|\/node_modules\/ws\//.test(id))).toEqual([]);
  });
});
