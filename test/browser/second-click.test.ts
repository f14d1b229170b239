import { describe, expect, test } from "vitest";
import { PHONE } from "../support/browser.js";
import { button, choose, composer, holdRequests, send, shows, stage } from "./stage.js";

/** What the page posts of its own accord, at any time: a mark that it was read, and a ticket to reconnect. */
const UNPROMPTED = /\/(read|realtime\/token)$/;

/**
 * Presses `control`, and the same place again once `next` shows. The second press bears the first one's time plus a
 * fifth of a second, so it is half of a double click however slow this machine is.
 */
async function pressTwice(page, control, next) {
  await control.click({ trial: true });
  const box = await control.boundingBox();
  const devtools = await page.context().newCDPSession(page);
  const isTouch = await page.evaluate(() => navigator.maxTouchPoints > 0);
  // A control that has only just arrived would refuse the first press too.
  await page.mouse.move(0, 0);
  async function press(timestamp, drift) {
    const point = { x: box.x + box.width / 2 + drift, y: box.y + box.height / 2 };
    for (const [touch, mouse, touchPoints] of [
      ["touchStart", "mousePressed", [point]],
      ["touchEnd", "mouseReleased", []],
    ]) {
      if (isTouch) await devtools.send("Input.dispatchTouchEvent", { type: touch, touchPoints, timestamp });
      else
        await devtools.send("Input.dispatchMouseEvent", {
          type: mouse,
          ...point,
          button: "left",
          clickCount: 1,
          timestamp,
        });
    }
    return point;
  }
  const start = Date.now() / 1000;
  const point = await press(start, 0);
  await next();
  const nameAtPoint = ({ x, y }) => {
    const found = document.elementFromPoint(x, y).closest("button:enabled");
    return found?.ariaLabel ?? found?.textContent;
  };
  await expect.poll(() => page.evaluate(nameAtPoint, point)).toBeTruthy();
  const posts = [];
  page.on("request", (request) => {
    if (request.method() !== "GET" && !UNPROMPTED.test(request.url())) posts.push(request.url());
  });
  await press(start + 0.2, 3);
  // A request that the press had made would be reported before this one.
  await page.evaluate(() => new Promise(requestAnimationFrame).then(() => fetch("/healthz")));
  expect(posts).toEqual([]);
}

const queue = (page) => page.getByRole("list", { name: "Waiting prompts" }).getByRole("listitem");
const queueHolds = (page, ...texts) =>
  expect.poll(() => queue(page).allTextContents()).toEqual(texts.map((text) => `${text}Queued`));

describe.each([
  ["a double click", {}],
  ["a double tap", PHONE],
])("%s", { tags: "chromium" }, (_, device) => {
  test("on Allow leaves the next request to be read, and then answered", async () => {
    const { open, nextPrompt } = await stage();
    const page = await open(device);
    await send(page, "clean up");
    const { reply, requestApproval } = await nextPrompt();
    reply.appendBody("A line.\n\n".repeat(40));
    const second = requestApproval({ title: "Run", detail: "ls build" }).then(() =>
      requestApproval({ title: "Run", detail: "rm -rf build" }),
    );
    await pressTwice(page, button(page, "Allow"), () => shows(page, "rm -rf build"));
    await button(page, "Deny").click();
    expect((await second).allowed).toBe(false);
  });

  test("on Send, Withdraw or Stop acts on one prompt", async () => {
    const { open, nextPrompt } = await stage();
    const page = await open(device);
    await composer(page).fill("first");
    await pressTwice(page, button(page, "Send"), () => button(page, "Stop").waitFor());
    const first = await nextPrompt();

    for (const text of ["second", "third", "fourth"]) await send(page, text);
    await queueHolds(page, "second", "third", "fourth");
    await pressTwice(page, button(queue(page).last(), "Withdraw"), () => queueHolds(page, "second", "third"));
    expect(first.signal.aborted).toBe(false);

    await pressTwice(page, button(page, "Stop"), () => queueHolds(page, "third"));
    const second = await nextPrompt();
    expect([first.signal.aborted, second.signal.aborted]).toEqual([true, false]);
    await button(page, "Stop").click();
    await expect.poll(() => second.signal.aborted).toBe(true);
  });

  test("on Revoke ends one share link", async () => {
    const { open, hub, conversationId } = await stage();
    for (let count = 0; count < 3; count++) await hub.api("POST", `/conversations/${conversationId}/shares`, {});
    const page = await open(device);
    await choose(page, "Share…");
    const revoke = page.getByRole("button", { name: /^Revoke/ });
    // Held at its top, the dialog lets the next row move up into the place of the first.
    await page.getByRole("dialog").evaluate((dialog) => dialog.style.setProperty("margin-top", "40px"));
    await pressTwice(page, revoke.first(), () => expect.poll(() => revoke.count()).toBe(2));
  });
});

test("a control that stays in its place takes every click", async () => {
  const { open, nextPrompt } = await stage();
  const page = await open();
  await send(page, "go");
  (await nextPrompt()).reply.addPart({ type: "thinking", text: "hmm" });
  const fold = button(page, "Thinking");
  await fold.click({ clickCount: 4 });
  expect(await fold.getAttribute("aria-expanded")).toBe("false");
});

test("a Delete that is under way cannot be cancelled, and does not look as if it could", async () => {
  const { open, conversationId } = await stage();
  const page = await open();
  const deletion = await holdRequests(page, `**/conversations/${conversationId}`, "DELETE");
  await choose(page, "Delete…");
  await button(page, "Delete").click();
  await deletion.arrived();
  for (const name of ["Cancel", "Close"]) expect(await button(page, name).isDisabled()).toBe(true);
  for (let count = 0; count < 3; count++) await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor();
  await deletion.release();
  await page.getByRole("dialog").waitFor({ state: "detached" });
});
