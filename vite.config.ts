import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** The hub serves `name.gz` in place of `name` to a browser that takes it. */
const gzipCopies: Plugin = {
  name: "gzip-copies",
  writeBundle({ dir = "" }, bundle) {
    for (const file of Object.values(bundle)) {
      if (!/\.(js|css)$/.test(file.fileName)) continue;
      const content = file.type === "chunk" ? file.code : file.source;
      writeFileSync(join(dir, `${file.fileName}.gz`), gzipSync(content, { level: 9 }));
    }
  },
};

/** KaTeX lists each font in three formats. Every browser that the console runs in takes the first. */
const woff2Only: Plugin = {
  name: "woff2-only",
  enforce: "pre",
  transform: {
    filter: { id: /katex\.css$/ },
    handler: (css) => css.replace(/,\s*url\([^)]+\.(woff|ttf)\) format\([^)]+\)/g, ""),
  },
};

/** Each stroke of an icon has a random key, which does not compress. React needs none in a list that never changes. */
const iconsWithoutKeys: Plugin = {
  name: "icons-without-keys",
  apply: "build",
  transform: {
    filter: { id: /lucide-react[\\/].*[\\/]icons[\\/]/ },
    handler: (code) => code.replace(/,\s*key: "\w+"/g, ""),
  },
};

/** Vite lists the licences of the page's libraries, but not those of a worker's. */
const mermaidLicense: Plugin = {
  name: "mermaid-license",
  generateBundle() {
    const read = (name: string): string =>
      readFileSync(join(import.meta.dirname, "node_modules/mermaid", name), "utf8");
    const source = ["LICENSE", "THIRD_PARTY_NOTICES"].map(read).join("\n");
    this.emitFile({ type: "asset", fileName: "mermaid-license.txt", source });
  },
};

export default defineConfig({
  root: "src/console",
  plugins: [woff2Only, iconsWithoutKeys, mermaidLicense, gzipCopies],
  resolve: {
    alias: {
      // package.json leads to the compiled files; the console builds from sources alone.
      "#fetch": fileURLToPath(new URL("./src/client/browser-fetch.ts", import.meta.url)),
      "#web-socket": fileURLToPath(new URL("./src/client/browser-web-socket.ts", import.meta.url)),
      entities: fileURLToPath(new URL("./src/console/markdown/entities.ts", import.meta.url)),
    },
  },
  // As a module, the worker for diagrams loads only the kinds that it draws.
  worker: { format: "es" },
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The first versions with `light-dark()`, popovers and `safe` alignment. The manual names them.
    target: ["chrome123", "firefox125", "safari17.6"],
    // The content security policy takes no font from a `data:` URL.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    rolldownOptions: {
      // Libraries mark modules with "use client", which means nothing without server components.
      checks: { moduleLevelDirective: false },
      // The client exports functions for the canvas and the terminal. Without this they would be in the first load.
      treeshake: { moduleSideEffects: [{ test: /src[\\/](canvas|screen)[\\/]/, sideEffects: false }] },
    },
  },
});
