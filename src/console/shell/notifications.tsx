import { Bell, BellOff } from "lucide-react";
import { type ReactNode, useState, useSyncExternalStore } from "react";
import { IconButton } from "../controls/button.js";
import { storedValue } from "../session/stored-value.js";

const choice = storedValue("waggle.notifications");

/** Browsers offer these on HTTPS and on localhost only. */
const isOffered = "Notification" in window && "serviceWorker" in navigator;

const isOn = (): boolean => isOffered && Notification.permission === "granted" && choice.get() === "on";

/** Shows a notification that leads to this page, if they are switched on. It replaces the page's last one. */
export async function notify(title: string, body?: string): Promise<void> {
  if (!isOn()) return;
  const tag = location.pathname;
  try {
    await navigator.serviceWorker.register("/notifications.js");
    const worker = await navigator.serviceWorker.ready;
    for (const earlier of await worker.getNotifications({ tag })) earlier.close();
    await worker.showNotification(title, { body, tag, icon: "/icon.svg" });
  } catch {
    // The tab's title says the same.
  }
}

/** Switches notifications on and off. */
export function NotificationsButton(): ReactNode {
  const on = useSyncExternalStore(choice.subscribe, isOn);
  const [isBlocked, setBlocked] = useState(false);
  async function toggle(): Promise<void> {
    const permission = on ? undefined : await Notification.requestPermission();
    choice.set(permission === "granted" ? "on" : "off");
    setBlocked(permission === "denied");
  }
  if (!isOffered) return null;
  return (
    <>
      <IconButton icon={on ? Bell : BellOff} label={`Notifications: ${on ? "on" : "off"}`} onClick={toggle} />
      {isBlocked && (
        <span className="problem" role="alert">
          Blocked by the browser
        </span>
      )}
    </>
  );
}
