import { expect, test } from "vitest";
import { newPage } from "../support/browser.js";
import { composer, replies, send, stage } from "./stage.js";

const BUDGET_BYTES = 175_000;

test("the console's first load is under 175 KB compressed, and heavy libraries come at first use", async () => {
  const { hub, conversationId } = await stage({ onPrompt: ({ text, reply }) => reply.appendBody(text) });
  const page = await newPage();
  const requests = [];
  page.context().on("request", (request) => {
    if (["document", "script", "stylesheet"].includes(request.resourceType())) requests.push(request);
  });
  const { url } = await hub.api("POST", "/sign-in-links", {});
  await page.goto(`${hub.url}/conversations/${conversationId}${new URL(url).hash}`);
  await composer(page).waitFor();
  await send(page, "Some **Markdown**, at $5.");
  await replies(page).locator("strong").waitFor();

  // What the hub sends to a browser that takes gzip, whatever the browser's cache holds.
  const sizeOf = async (request) =>
    Number(
      (await fetch(request.url(), { method: "HEAD", headers: { "accept-encoding": "gzip" } })).headers.get(
        "content-length",
      ),
    );
  const sizes = await Promise.all(requests.map(sizeOf));
  expect(Math.min(...sizes)).toBeGreaterThan(0);
  expect(sizes.length).toBeGreaterThan(2);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(BUDGET_BYTES);

  await send(page, "$x^2$");
  await replies(page).locator(".katex").waitFor();
  expect(requests.length).toBeGreaterThan(sizes.length);
});
