import { defineConfig } from "vitest/config";

/** Suites that need more than Node; `.ci/run` installs what they use. */
const withServices = ["browser", "cluster", "interop", "package"];
const needServices = withServices.map((name) => `test/${name}/**`);

/** Scenarios that wait out a real period, move megabytes or start many processes. They need only Node. */
const long = "test/**/*.long.test.ts";

/** `test/package/ai-sdk.test.ts` installs that version and runs it. */
const needsAiSdk7 = "test/adapters/ai-sdk-7.test.ts";

/** Tests that start their hubs through `test/support/hub.ts`, and so run on either database. */
const onEitherDatabase = ["hub", "canvas", "terminal", "harness", "client"];
const globalSetup = "test/cluster/global-setup.ts";

const shared = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 10 } },
  tags: [{ name: "chromium", description: "Needs what only Chromium can be driven to do, such as composing text." }],
  // Tests import the built package by its public names, and Node loads it as it would for a user.
  server: { deps: { external: [/\/dist\//] } },
};

const projects = [
  {
    name: "core",
    include: ["test/**/*.test.ts"],
    exclude: [long, needsAiSdk7, ...needServices],
    // Its files are many and short, so they share the cost of loading the package.
    isolate: false,
  },
  { name: "long", include: [long], exclude: needServices },
  {
    name: "postgres",
    include: onEitherDatabase.map((name) => `test/${name}/**/*.test.ts`),
    exclude: ["**/*.sqlite.*"],
    globalSetup,
  },
  ...withServices.map((name) => ({
    name,
    include: [`test/${name}/**/*.test.ts`],
    // Packing and linking rebuild the checkout, which no other test may be reading then.
    ...(name === "package" && { fileParallelism: false }),
    ...(name === "cluster" && { globalSetup, testTimeout: 240_000 }),
  })),
];

export default defineConfig({
  // The projects do not extend this, since a `maxWorkers` of their own would win over the command line's.
  test: { maxWorkers: 2, projects: projects.map((project) => ({ test: { ...shared, ...project } })) },
});
