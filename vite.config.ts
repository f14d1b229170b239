import { writeFileSync } from "node:fs";
import { join } from "node:path";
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

export default defineConfig({
  root: "src/console",
  plugins: [gzipCopies],
  // package.json leads to the compiled file; the console builds from sources alone.
  resolve: { alias: { "#web-socket": join(import.meta.dirname, "src/client/browser-web-socket.ts") } },
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    // The first versions with `light-dark()`, on which the themes rest.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // The content security policy takes no font from a `data:` URL.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // Libraries mark modules with "use client", which means nothing without server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
