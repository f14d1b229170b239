import { defineConfig } from "vitest/config";

/** Suites that need more than Node; `.ci/run` installs what they use. */
const withServices = ["browser", "cluster", "interop", "package"];

/** Scenarios that wait out a real period, move megabytes or start many processes. They need only Node. */
const long = "test/**/*.long.test.ts";

// Tests import the built package by its public names, and Node loads it as it would for a user.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, server: { deps: { external: [/\/dist\//] } } };

/** Tests that start their hubs through `test/support/hub.ts`, and so run on either database. */
const onEitherDatabase = ["hub", "canvas", "terminal", "harness", "client"];
const globalSetup = "test/cluster/global-setup.ts";

export default defineConfig({
  test: {
    maxWorkers: 2,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    projects: [
      {
        extends: true,
        test: {
          ...shared,
          name: "core",
          include: ["test/**/*.test.ts"],
          exclude: [long, ...withServices.map((name) => `test/${name}/**`)],
          // Loading the package anew for each file would cost as much as the tests themselves.
          isolate: false,
        },
      },
      { extends: true, test: { ...shared, name: "long", include: [long] } },
      {
        extends: true,
        test: {
          ...shared,
          name: "postgres",
          include: onEitherDatabase.map((name) => `test/${name}/**/*.test.ts`),
          exclude: ["**/*.sqlite.*"],
          globalSetup,
        },
      },
      ...withServices.map((name) => ({
        extends: true as const,
        test: {
          ...shared,
          name,
          include: [`test/${name}/**/*.test.ts`],
          // Packing and linking rebuild the checkout, which no other test may be reading then.
          ...(name === "package" && { fileParallelism: false }),
          ...(name === "cluster" && { globalSetup, testTimeout: 240_000 }),
        },
      })),
    ],
  },
});
