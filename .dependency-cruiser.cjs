/** What each folder of src/ may import besides itself. The CLI wires them all together. */
const arrows = {
  protocol: [],
  net: ["protocol"],
  canvas: ["protocol"],
  screen: ["protocol"],
  harness: ["protocol", "net", "canvas", "screen"],
  client: ["protocol", "net", "canvas", "screen"],
  hub: ["protocol", "net", "screen"],
  adapters: ["harness", "client"],
  console: ["client"],
};

/** The folders of the hub on which its features stand. */
const hubBase = "ledger|records|storage|bus";

module.exports = {
  forbidden: [
    { name: "no-cycle", severity: "error", from: {}, to: { circular: true } },
    ...Object.entries(arrows).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: { path: "^src/", pathNot: `^src/(${[folder, ...allowed].join("|")})/` },
    })),
    {
      name: "the-hubs-base-knows-no-feature",
      severity: "error",
      from: { path: `^src/hub/(${hubBase})/` },
      to: { path: "^src/hub/[^/]+/", pathNot: `^src/hub/(${hubBase})/` },
    },
    {
      name: "nothing-stands-on-the-beeos-adapter",
      severity: "error",
      from: { pathNot: "^src/harness/(beeos/|index\\.ts$)" },
      to: { path: "^src/harness/beeos/" },
    },
    {
      name: "console-uses-the-public-client",
      severity: "error",
      from: { path: "^src/console/" },
      to: { path: "^src/client/", pathNot: "index\\.ts$" },
    },
    {
      name: "runs-in-a-browser",
      severity: "error",
      from: { path: "^src/(protocol|net|canvas|screen|client|console)/", pathNot: "^src/net/node/" },
      to: { dependencyTypes: ["core"] },
    },
    {
      name: "browsers-do-not-get-nodes-network",
      severity: "error",
      from: { path: "^src/(net|client|console)/", pathNot: "^src/net/node/" },
      to: { path: "^src/net/node/" },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "types", "default"] },
  },
};
