import { expect, test } from "vitest";
import { waggleFor } from "../cli/waggle.js";
import { stage } from "../client/stage.js";
import { eventually } from "../support/process.js";
import { slowLink } from "../support/proxy.js";

test("waggle ask says that its connections have gone silent, goes on over new ones, and exits", async () => {
  const { hub, nextTurn } = await stage();
  const link = await slowLink(hub.url);
  const ask = waggleFor({ ...hub, url: link.url }).start(["ask", "puppet", "go"]);
  const turn = await nextTurn();
  await turn.write("before, ");
  await ask.printed("before, ");
  link.silence();
  await turn.write("after");
  let stderr = "";
  ask.child.stderr.on("data", (text) => {
    stderr += text;
  });
  await eventually(() => expect(stderr).toContain("the connection to the hub is lost"));
  await ask.printed("after");
  turn.finish();
  // Long before a socket would give up waiting for the answer to its close, which takes 30 s.
  await eventually(() => expect(ask.child.exitCode).toBe(0), 20_000);
  expect((await ask.exited).stdout).toBe("before, after");
});
