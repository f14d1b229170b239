import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { PHONE, signedInPage } from "../support/browser.js";
import { slowLink } from "../support/proxy.js";
import { button, composer, replies, send, shows, stage } from "./stage.js";

const noise = (length) => randomBytes(length).toString("base64").slice(0, length);

/** A signed-in console with a warm cache, behind a link that counts bytes. `answer` stores a reply without it. */
async function behindLink(options) {
  const scene = await stage();
  const { hub, conversationId } = scene;
  const link = await slowLink(hub.url);
  const page = await signedInPage({ ...hub, url: link.url }, `/agents/${scene.agentId}`, { ...PHONE, ...options });
  await composer(page).waitFor();
  async function answer(write, text = "go") {
    await hub.send(conversationId, text);
    const { reply, end } = await scene.nextPrompt();
    write(reply);
    await reply.finalize();
    end();
  }
  /** Answers the bytes that it took to show `text`. */
  async function open(text) {
    await page.waitForLoadState("networkidle");
    const before = link.bytes.down;
    await page.goto(`${link.url}/conversations/${conversationId}`);
    await shows(page, text);
    return link.bytes.down - before;
  }
  return { ...scene, link, page, answer, open };
}

test("shows the newest of 12 replies without their large results, and loads the one that is opened", async () => {
  const { page, answer, open } = await behindLink();
  for (let n = 0; n < 12; n++) {
    await answer((reply) => {
      reply.addPart({ type: "tool_use", id: "t", name: "bash", title: `Build ${n}`, state: "completed" });
      reply.addPart({
        type: "tool_result",
        tool_use_id: "t",
        content: `${`${noise(99)}\n`.repeat(3000)}last line ${n}`,
      });
      reply.appendBody(`Reply ${n} is done.`);
    });
  }
  const requests = [];
  page.on("request", (request) => requests.push(new URL(request.url()).pathname));
  expect(await open("Reply 11 is done.")).toBeLessThan(100_000);
  // The token of the last load is still good, so the first request can be the one for the messages.
  expect(requests).not.toContain("/api/v1/session/token");

  await replies(page).last().getByRole("button", { name: "Build 11" }).click();
  await expect.poll(() => replies(page).last().textContent()).toContain("last line 11");
  expect(requests.filter((path) => path.endsWith("/parts"))).toHaveLength(1);
});

test("shows the end of a huge reply, copies all of it, and loads its beginning when asked", {
  tags: ["chromium"],
}, async () => {
  const { page, answer, open } = await behindLink({ permissions: ["clipboard-read", "clipboard-write"] });
  const body = `The start.\n\n\`\`\`\n${`${noise(99)}\n`.repeat(12_000)}\`\`\`\n\nThe **end**.`;
  await answer((reply) => reply.appendBody(body));
  expect(await open("The end.")).toBeLessThan(200_000);
  await expect.poll(() => replies(page).locator("strong").textContent()).toBe("end");

  await button(page, "Copy reply").click();
  await shows(page, "Copied");
  expect((await page.evaluate(() => navigator.clipboard.readText())) === body).toBe(true);
  await page.getByRole("button", { name: "Show what came before" }).click();
  await expect.poll(async () => (await replies(page).textContent()).includes("The start.")).toBe(true);
});

test("says that its connections have gone silent, replaces them, and goes on with the reply", async () => {
  const { page, link, nextPrompt } = await behindLink();
  await send(page, "go");
  const { reply } = await nextPrompt();
  reply.appendBody("before, ");
  await shows(page, "before,");
  // New connections fail too at first, so that the banner stays long enough to be seen.
  link.isDown = true;
  link.silence();
  reply.appendBody("after");
  await shows(page, "The connection to the hub is lost");
  link.isDown = false;
  await shows(page, "before, after");
  await expect.poll(() => page.getByText("The connection to the hub is lost").count()).toBe(0);
});
