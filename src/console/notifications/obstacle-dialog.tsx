import type { ReactNode } from "react";
import { Problem } from "../controls/action.js";
import { Dialog } from "../controls/dialog.js";

/** What keeps pushes from this browser. */
export interface Obstacle {
  kind: "not-offered" | "blocked" | "no-push" | "failed";
  reason?: string;
}

function explain(kind: Obstacle["kind"]): [title: string, ...paragraphs: string[]] {
  if (kind === "failed") return ["Notifications could not be switched"];
  if (kind === "blocked") {
    return ["Notifications are not allowed", "Allow them for this site in the browser's settings, then try again."];
  }
  if (kind === "no-push") {
    return [
      "Notifications come only while the console is open",
      "This browser could not subscribe to push, so it hears nothing once you close the console or lock the screen.",
    ];
  }
  if (!isSecureContext) {
    return [
      "Notifications need HTTPS",
      "Open the console at an https address. A hub gets one when it is started with --tunnel tailscale or --tunnel cloudflare.",
    ];
  }
  if (/iPhone|iPad|Macintosh/.test(navigator.userAgent) && navigator.maxTouchPoints > 0) {
    return [
      "Add Waggle to your home screen",
      "An iPhone or iPad shows notifications only from apps on its home screen.",
      "1. Under Devices, beside the bell, choose “Sign in another device” and copy the link.",
      "2. In the browser's Share menu, choose “Add to Home Screen”.",
      "3. Open Waggle from there, paste the link, and tap the bell again.",
    ];
  }
  return ["This browser has no notifications", "A private window may lack them too."];
}

/** Says why notifications cannot be had, and what to do about it. */
export default function ObstacleDialog({ kind, reason, onClose }: Obstacle & { onClose(): void }): ReactNode {
  const [title, ...paragraphs] = explain(kind);
  return (
    <Dialog title={title} onClose={onClose}>
      {paragraphs.map((text) => (
        <p key={text}>{text}</p>
      ))}
      <Problem text={reason} />
    </Dialog>
  );
}
