// Bundles the compiled `waggle` command in place. A hub would otherwise spend most of its start on finding and linking
// some 800 modules. The package's exports stay as `tsc` wrote them, and a process loads either them or the bundle.

import { join, posix } from "node:path";
import { defineConfig, normalizePath, type Plugin } from "vite";

const DIST = normalizePath(join(import.meta.dirname, "dist"));
const FOLDER = `${DIST}/cli`;

/** These are native, or are loaded only by those who use them, so they stay in `node_modules`. */
const NOT_BUNDLED = [
  "@agentclientprotocol/sdk",
  "@dagrejs/dagre",
  "@lydell/node-pty",
  "@modelcontextprotocol/server",
  "@xterm/headless",
  "better-sqlite3",
  "bufferutil",
  "centrifuge",
  "ioredis",
  "koffi",
  "pg",
  // Its package has no text of its licence that a copy could take along.
  "sirv",
  "utf-8-validate",
  "web-push",
  "y-protocols",
  "yjs",
];

/** A module finds its workers and files from where `tsc` wrote it, so it keeps that address. */
const ownAddresses: Plugin = {
  name: "own-addresses",
  transform: {
    filter: { id: `${DIST}/**`, code: "import.meta" },
    handler(code, id) {
      if (/import\.meta(?!\.url)/.test(code)) this.error("of import.meta, only url works in the bundle");
      return code.replaceAll("import.meta.url", `new URL("./${posix.relative(FOLDER, id)}", import.meta.url).href`);
    },
  },
};

export default defineConfig({
  logLevel: "warn",
  plugins: [ownAddresses],
  ssr: { noExternal: true },
  build: {
    ssr: `${FOLDER}/main.js`,
    outDir: FOLDER,
    emptyOutDir: false,
    target: "node20.19",
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      external: (id) => NOT_BUNDLED.some((name) => id === name || id.startsWith(`${name}/`)),
      // The client exports functions for the canvas and the terminal, which `waggle ask` would otherwise load.
      treeshake: { moduleSideEffects: [{ test: /dist[\\/](canvas|screen)[\\/]/, sideEffects: false }] },
      output: { chunkFileNames: "[name].chunk.js", comments: false },
    },
  },
});
