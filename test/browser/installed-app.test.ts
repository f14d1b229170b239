import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { newPage, signedInPage } from "../support/browser.js";
import { testHub } from "../support/hub.js";
import { button, shows, stage } from "./stage.js";

const keptPaths = (page) =>
  page.evaluate(async () => {
    const all = await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys()));
    return all.flat().map(({ url }) => new URL(url).pathname);
  });

async function installed(hub) {
  const page = await signedInPage(hub, "/", { serviceWorkers: "allow" });
  await page.evaluate(() => navigator.serviceWorker.ready);
  return page;
}

test("the console has a manifest that Chromium reads, with icons of the stated sizes", async () => {
  const page = await signedInPage(await testHub());
  const session = await page.context().newCDPSession(page);
  const { errors, data } = await session.send("Page.getAppManifest");
  expect(errors).toEqual([]);
  const apple = { src: await page.locator("[rel=apple-touch-icon]").getAttribute("href"), sizes: "180x180" };
  for (const { src, sizes } of [...JSON.parse(data).icons, apple]) {
    const size = await page.evaluate(async (path) => {
      const { width, height } = await createImageBitmap(await (await fetch(path)).blob());
      return `${width}x${height}`;
    }, src);
    expect(size).toBe(sizes);
  }
});

test("a pasted link signs in, as an app on an iPhone's home screen needs", async () => {
  const hub = await testHub();
  const page = await newPage();
  await page.goto(hub.url);
  await page.getByLabel("Sign-in link").fill("no link");
  await button(page, "Sign in").click();
  await shows(page, "That link is incomplete");
  await page.getByLabel("Sign-in link").fill(` ${(await hub.api("POST", "/sign-in-links", {})).url} `);
  await page.keyboard.press("Enter");
  await shows(page, "Welcome to Waggle");
});

test("the shell opens without the hub, holds nothing of the API, and fills when the hub is back", async () => {
  const { hub, conversationId } = await stage({ onPrompt: ({ reply }) => reply.appendBody("A secret") });
  await hub.send(conversationId, "go");
  const page = await installed(hub);
  await page.reload();
  await shows(page, "A secret");
  expect((await keptPaths(page)).filter((path) => !path.startsWith("/assets/")).sort()).toEqual(["/", "/icon.svg"]);

  await hub.stop();
  await (await page.context().newCDPSession(page)).send("Network.clearBrowserCache");
  await page.getByRole("link", { name: /^Inbox/ }).click();
  await page.getByPlaceholder("Search all conversations").waitFor();
  await page.goto(`${hub.url}/conversations/${conversationId}`);
  await shows(page, "The hub does not answer");
  await hub.start();
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await shows(page, "A secret");
});

test("a new build replaces the kept one, which opens when a proxy fails or hangs", async () => {
  const hub = await testHub();
  let answerPage;
  const proxy = createServer((request, response) => {
    const { url, method, headers } = request;
    if (url === "/assets/new.js")
      return response.writeHead(200, { "content-type": "text/javascript" }).end("document.write('New build')");
    if (url === "/" && answerPage) return answerPage(response);
    const passed = httpRequest(hub.url + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(passed).on("error", () => response.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${proxy.address().port}`;
  const page = await installed({ ...hub, url });

  answerPage = (response) =>
    response.writeHead(200, { "content-type": "text/html" }).end('<body><script src="/assets/new.js"></script>');
  await page.goto(url);
  await expect.poll(async () => (await keptPaths(page)).sort()).toEqual(["/", "/assets/new.js"]);
  for (answerPage of [(response) => response.writeHead(502).end("Bad gateway"), () => {}]) {
    await page.goto(url);
    await shows(page, "New build");
  }
});
