import { storedValue } from "../session/stored-value.js";

/** How this browser is told: by `push`, by an open `page` where push is not to be had, or not at all. */
export const choice = storedValue("waggle.notifications");

/** Browsers offer these on HTTPS and on localhost only, and an iPhone only to an app on its home screen. */
export const isOffered = "Notification" in window && "serviceWorker" in navigator;

/** The choice, as far as the browser allows it. */
export function notificationMode(): "push" | "page" | "off" {
  const chosen = choice.get() ?? "off";
  if (!isOffered || Notification.permission !== "granted" || chosen === "off") return "off";
  return chosen === "push" ? "push" : "page";
}
