/** What each folder of src/ may import besides itself. The CLI wires them all together. */
const arrows = {
  protocol: [],
  harness: ["protocol"],
  client: ["protocol"],
  hub: ["protocol"],
  adapters: ["harness", "client"],
  console: ["client"],
};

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
      name: "console-uses-the-public-client",
      severity: "error",
      from: { path: "^src/console/" },
      to: { path: "^src/client/", pathNot: "index\\.ts$" },
    },
    {
      name: "runs-in-a-browser",
      severity: "error",
      from: { path: "^src/(protocol|client|console)/" },
      to: { dependencyTypes: ["core"] },
    },
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "types", "default"] },
  },
};
