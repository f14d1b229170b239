// The real hub pushes to a mock service, and the test hands that push to the real service worker.

import { expect, test } from "vitest";
import { newPage, PHONE } from "../support/browser.js";
import { browserSubscription, pushService } from "../support/push-service.js";
import { button, composer, setHidden, shows, stage } from "./stage.js";

/** Stands in for the browser's link to its push service. Without an `offered` subscription, it has none. */
function stubPushManager() {
  const current = () => {
    const { json, key } = JSON.parse(localStorage.subscription ?? "{}");
    const unsubscribe = async () => localStorage.removeItem("subscription");
    return json ? { toJSON: () => json, options: { applicationServerKey: Uint8Array.from(key) }, unsubscribe } : null;
  };
  if (!window.PushManager) return;
  PushManager.prototype.getSubscription = async () => current();
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    if (!localStorage.offered) throw new DOMException("push service error", "AbortError");
    localStorage.subscription = JSON.stringify({
      json: JSON.parse(localStorage.offered),
      key: [...applicationServerKey],
    });
    return current();
  };
}

const offer = (page, endpoint) =>
  page.evaluate(
    (json) => {
      localStorage.offered = json;
      localStorage.removeItem("subscription");
    },
    JSON.stringify(browserSubscription(endpoint)),
  );

async function signIn(page, hub) {
  const { url } = await hub.api("POST", "/sign-in-links", {});
  await page.goto(url);
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
}

async function device(hub, options = {}) {
  const page = await newPage({ serviceWorkers: "allow", permissions: ["notifications"], ...options });
  await page.context().addInitScript(stubPushManager);
  await signIn(page, hub);
  await page.evaluate(() => navigator.serviceWorker.ready);
  await expect.poll(() => page.context().serviceWorkers()).toHaveLength(1);
  const [worker] = page.context().serviceWorkers();
  // Asking the browser for its list at the moment at which it shows one can lose that one.
  await worker.evaluate(() => {
    const show = registration.showNotification.bind(registration);
    self.shown = [];
    registration.showNotification = (title, options) =>
      show(title, options).then(() => shown.push([title, options.body]));
    navigator.setAppBadge = async (count) => Object.assign(self, { badge: count });
  });
  return {
    page,
    worker,
    shown: () => worker.evaluate(() => shown),
    remaining: () => worker.evaluate(async () => (await registration.getNotifications()).length),
  };
}

async function deliver(page, data) {
  const session = await page.context().newCDPSession(page);
  const updated = new Promise((resolve) => session.once("ServiceWorker.workerRegistrationUpdated", resolve));
  await session.send("ServiceWorker.enable");
  const [{ registrationId, scopeURL }] = (await updated).registrations;
  await session.send("ServiceWorker.deliverPushMessage", { origin: new URL(scopeURL).origin, registrationId, data });
}

/** No test can tap the system's notification, and a made-up event may not move the focus. */
const tapNotification = (worker) =>
  worker.evaluate(async () => {
    const [notification] = await registration.getNotifications();
    const event = new NotificationEvent("notificationclick", { notification });
    event.waitUntil = (work) => work.catch(() => {});
    dispatchEvent(event);
  });

test("a push leads a phone to an answered approval in two taps", async () => {
  const service = await pushService();
  const { hub, conversationId, nextPrompt } = await stage({ hubOptions: { pushHosts: [service.host] } });
  const { page, worker, shown } = await device(hub, PHONE);
  await offer(page, `${service.origin}/phone`);
  await button(page, "Agents and conversations").tap();
  await button(page, "Notifications: off").tap();
  await button(page, "Notifications: on").waitFor();
  await setHidden(page, true);

  await hub.send(conversationId, "Release");
  const { reply, requestApproval } = await nextPrompt();
  reply.appendBody("Before.\n\n".repeat(60));
  const asking = requestApproval({ title: "Publish?" });
  await expect.poll(() => service.pushes).toHaveLength(1);
  reply.appendBody("After.\n\n".repeat(60));
  await expect.poll(() => page.title()).toBe("(1) Inbox · Waggle");
  expect(await shown()).toEqual([]);
  await deliver(page, service.pushes[0].text);
  await expect.poll(shown).toEqual([["bee needs your answer", "Release\nPublish?"]]);
  await expect.poll(() => worker.evaluate(() => self.badge)).toBe(1);

  await tapNotification(worker);
  await setHidden(page, false);
  await shows(page, "After.");
  // By its place on the screen, since `tap` would scroll to it.
  const isAtHand = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  await expect.poll(() => button(page, "Allow").evaluate(isAtHand)).toBe(true);
  const { x, y } = await button(page, "Allow").boundingBox();
  await page.touchscreen.tap(x + 10, y + 10);
  expect((await asking).allowed).toBe(true);
});

test("a subscription is renewed when it has changed and after a new sign-in, and the bell ends it", async () => {
  const service = await pushService();
  const { hub, conversationId } = await stage({ onPrompt() {}, hubOptions: { pushHosts: [service.host] } });
  const { page } = await device(hub);
  const told = (method, act) =>
    Promise.all([
      page.waitForResponse(
        (answer) => answer.url().endsWith("/push") && answer.request().method() === method && answer.ok(),
      ),
      act(),
    ]);
  await offer(page, `${service.origin}/first`);
  await told("PUT", () => button(page, "Notifications: off").click());
  await offer(page, `${service.origin}/second`);
  await told("PUT", () => page.reload());
  await told("PUT", () => signIn(page, hub));
  await hub.send(conversationId, "go");
  await expect.poll(() => service.pushes.map(({ path }) => path)).toEqual(["/second"]);

  await told("DELETE", () => button(page, "Notifications: on").click());
  await button(page, "Notifications: off").waitFor();
  expect(await page.evaluate(() => localStorage.subscription)).toBeUndefined();
});

test("a sign-out ends the browser's subscription, also when the hub cannot be told", async () => {
  const service = await pushService();
  const { hub } = await stage({ hubOptions: { pushHosts: [service.host] } });
  const { page } = await device(hub);
  await offer(page, `${service.origin}/phone`);
  await button(page, "Notifications: off").click();
  await button(page, "Notifications: on").waitFor();
  await button(page, "Sign out").click();
  await page.getByRole("dialog").waitFor();
  await page.context().setOffline(true);
  await button(page.getByRole("dialog"), "Sign out").click();
  await shows(page, "Sign in to Waggle");
  await expect.poll(() => page.evaluate(() => localStorage.subscription)).toBeUndefined();
});

test("without push the bell says so, an open console notifies, and reading closes the notification", async () => {
  const { hub, conversationId, nextPrompt } = await stage();
  const { page, shown, remaining } = await device(hub);
  await button(page, "Notifications: off").click();
  await shows(page.getByRole("dialog"), "Push service error");
  await button(page.getByRole("dialog"), "Close").click();
  await button(page, "Notifications: only while the console is open").waitFor();

  await hub.send(conversationId, "Release");
  await (await nextPrompt()).reply.fail();
  await expect.poll(async () => (await shown()).map(([title]) => title)).toEqual(["bee could not finish"]);
  expect(await remaining()).toBe(1);
  await page.getByRole("link", { name: "Release" }).click();
  await composer(page).waitFor();
  await expect.poll(remaining).toBe(0);
});

test("the bell tells an iPhone about the home screen, and says when the browser refuses", async () => {
  const { open } = await stage();
  const page = await open({ hasTouch: true, userAgent: "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X)" });
  await page.evaluate(() => {
    Notification.requestPermission = async () => "denied";
  });
  await button(page, "Notifications: off").tap();
  await shows(page, "Notifications are not allowed");
  await page.addInitScript(() => delete window.Notification);
  await page.reload();
  await button(page, "Notifications: off").press("Enter");
  await shows(page, "Add Waggle to your home screen");
});
