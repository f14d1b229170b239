// Opens the console without a network, and shows notifications. It keeps the page and the files that the page names.
// It never touches the API.

const CACHE = "shell";
const PAGES = /^\/($|inbox$|agents\/|conversations\/)/;
const FILES = /^\/(assets\/|icon\.svg$)/;
/** A link that takes longer for the page gets the kept one. */
const PAGE_WAIT_MS = 1000;

const kept = (path) => caches.match(path, { cacheName: CACHE, ignoreVary: true });

/** The page goes in after its files, so that the kept page always has them. Those of an earlier build go. */
async function keepShell(page) {
  if (!page.ok) return;
  const html = await page.clone().text();
  if (html === (await (await kept("/"))?.text())) return;
  const files = [...html.matchAll(/(?:src|href)="([^"]+)"/g)]
    .map(([, path]) => path)
    .filter((path) => FILES.test(path));
  if (files.length === 0) return;
  const cache = await caches.open(CACHE);
  await cache.addAll(files);
  await cache.put("/", page);
  for (const request of await cache.keys()) {
    if (!["/", ...files].includes(new URL(request.url).pathname)) await cache.delete(request);
  }
}

/** The hub's page comes first, so that a new build shows at once. A proxy answers 5xx for a hub that is down. */
async function openPage(event) {
  const fetching = event.preloadResponse.then((preloaded) => preloaded ?? fetch(event.request));
  event.waitUntil(fetching.then((page) => keepShell(page.clone())).catch(() => {}));
  const late = new Promise((resolve) => setTimeout(resolve, PAGE_WAIT_MS));
  const page = await Promise.race([fetching.catch(() => undefined), late]);
  return page?.status < 500 ? page : ((await kept("/")) ?? fetching);
}

/** A conversation has one notification. Safari ignores the tag, so the id is also its `data`. */
async function show({ title, body, conversationId, waiting }) {
  for (const earlier of await self.registration.getNotifications()) {
    if (earlier.data === conversationId) earlier.close();
  }
  await self.registration.showNotification(title, {
    body,
    data: conversationId,
    tag: conversationId,
    icon: "/icon-192.png",
  });
  await navigator.setAppBadge?.(waiting);
}

/** The open consoles, the last used first. A share link's page is not one. */
async function consoles() {
  const windows = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  return windows.filter(({ url }) => PAGES.test(new URL(url).pathname) && !url.includes("#share="));
}

async function openConversation(id) {
  const windows = await consoles();
  const open = windows.find(({ url }) => url.includes(id)) ?? windows[0];
  const path = `/conversations/${id}?at=approval`;
  open?.postMessage({ type: "open", path });
  await (open ? open.focus() : self.clients.openWindow(path));
}

self.addEventListener("install", (event) => {
  self.skipWaiting();
  event.waitUntil(fetch("/").then(keepShell));
});

self.addEventListener("activate", (event) => event.waitUntil(self.registration.navigationPreload.enable()));

self.addEventListener("fetch", (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  if (request.mode === "navigate" && PAGES.test(pathname)) event.respondWith(openPage(event));
  else if (FILES.test(pathname)) event.respondWith(kept(pathname).then((file) => file ?? fetch(request)));
});

self.addEventListener("push", (event) => event.waitUntil(show(event.data.json())));

// Where push is not to be had, an open console sends what the hub would have pushed.
self.addEventListener("message", (event) => event.waitUntil(show(event.data)));

// Only a page has the credential with which to tell the hub.
self.addEventListener("pushsubscriptionchange", (event) =>
  event.waitUntil(consoles().then(([open]) => open?.postMessage({ type: "subscribe" }))),
);

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openConversation(event.notification.data));
});
