import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/hub.js";
import { startNode, startProcess } from "../support/process.js";

const pages = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", ...readdirSync("docs").map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(path, "utf8") }));

const blocksOf = (text, languages) => [...text.matchAll(new RegExp(`^\`\`\`(${languages})\\n(.*?)^\`\`\``, "gms"))];

test("every code sample and example compiles under strict", { timeout: 300_000 }, async () => {
  // Inside the package, so that the samples find it by its name.
  const folder = ".cache/samples";
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const files = pages.flatMap(({ path, text }) =>
    blocksOf(text, "tsx?").map(([, language, code], index) => {
      const file = join(folder, `${path.replace(/\W/g, "-")}-${index + 1}.${language}`);
      writeFileSync(file, code);
      return file;
    }),
  );
  expect(files.length).toBeGreaterThan(10);
  const examples = readdirSync("examples", { recursive: true }).filter((name) => /\.tsx?$/.test(name));
  const flags = "--ignoreConfig --strict --noEmit --skipLibCheck --module nodenext --jsx react-jsx --types node".split(
    " ",
  );
  const tsc = startNode([
    "node_modules/typescript/bin/tsc",
    ...flags,
    ...files,
    ...examples.map((name) => `examples/${name}`),
  ]);
  expect(await tsc.exited).toMatchObject({ code: 0, stdout: "" });
});

test("every link leads to a file, and to a heading in it", () => {
  const anchorsOf = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w\s-]/g, "")
        .replace(/\s/g, "-"),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/^```.*?^```|`[^`\n]*`/gms, "").matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README's quick start works as it is written", async () => {
  const lines = blocksOf(pages[0].text, "sh").flatMap(([, , code]) => code.split("\n"));
  const lineWith = (start) => lines.find((line) => line.startsWith(start)).replace(/ +#.*/, "");
  const prefix = scratchFolder();
  const env = {
    WAGGLE_DATA: scratchFolder(),
    WAGGLE_PORT: "0",
    npm_config_prefix: prefix,
    PATH: `${prefix}/bin:${process.env.PATH}`,
  };
  const shell = (line, options) => startProcess("sh", ["-c", line], { env, ...options });

  // The first half is what installed this checkout.
  const demo = shell(lineWith("npm ci && npm start").replace("npm ci && ", ""), { detached: true });
  onTestFinished(() => process.kill(-demo.child.pid, "SIGKILL"));
  const [link] = await demo.printed(/http:\S+#sign-in=\S+/);
  expect(await (await fetch(link)).text()).toContain("<title>Waggle");
  expect((await shell(lineWith("npm link")).exited).code).toBe(0);
  expect(await shell(lineWith("waggle ask")).exited).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("README.md"),
  });
});
