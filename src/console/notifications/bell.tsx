import { Bell, BellDot, BellOff } from "lucide-react";
import { type ReactNode, useState, useSyncExternalStore } from "react";
import { messageOf } from "../../client/index.js";
import { IconButton } from "../controls/button.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import { choice, isOffered, notificationMode } from "./choice.js";
import type { Obstacle } from "./obstacle-dialog.js";

const ObstacleDialog = lazyDialog(() => import("./obstacle-dialog.js"));

const LOOKS = {
  push: { icon: Bell, words: "on" },
  page: { icon: BellDot, words: "only while the console is open" },
  off: { icon: BellOff, words: "off" },
};

async function toggle(): Promise<Obstacle | undefined> {
  if (!isOffered) return { kind: "not-offered" };
  const isOn = notificationMode() !== "off";
  // Safari asks only if nothing has been awaited since the tap.
  if (!isOn && (await Notification.requestPermission()) !== "granted") return { kind: "blocked" };
  const { subscribe, unsubscribe } = await import("./push.js");
  const reason = await (isOn ? unsubscribe() : subscribe());
  return reason ? { kind: "no-push", reason } : undefined;
}

/** Switches notifications on and off, and says why if it cannot. */
export function NotificationsButton(): ReactNode {
  const { icon, words } = LOOKS[useSyncExternalStore(choice.subscribe, notificationMode)];
  const [obstacle, setObstacle] = useState<Obstacle>();
  const press = (): Promise<void> =>
    toggle().then(setObstacle, (error) => setObstacle({ kind: "failed", reason: messageOf(error) }));
  return (
    <>
      <IconButton icon={icon} label={`Notifications: ${words}`} onClick={press} />
      {obstacle && <ObstacleDialog {...obstacle} onClose={() => setObstacle(undefined)} />}
    </>
  );
}
