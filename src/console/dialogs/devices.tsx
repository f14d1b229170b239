import Bowser from "bowser";
import { Monitor, QrCode, Smartphone } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { encode } from "uqr";
import { createClient, type Device } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { Dialog } from "../controls/dialog.js";
import { dateText } from "./date-text.js";
import "./devices.css";

/** How often the list is read while a link waits for its device. */
const WATCH_MS = 2000;

interface Invitation {
  url: string;
  expiresAt: string;
  /** The devices that were signed in before it. */
  known: string[];
}

/** Lists and revokes the browsers that are signed in, and signs in one more. */
export default function Devices({ credential, onClose }: { credential: string; onClose(): void }): ReactNode {
  const client = useMemo(() => createClient({ hubUrl: location.origin, token: credential }), [credential]);
  const [devices, setDevices] = useState<Device[]>([]);
  const [invitation, setInvitation] = useState<Invitation>();
  const { run, isBusy, problem } = useAction();
  const isInviting =
    invitation !== undefined &&
    Date.parse(invitation.expiresAt) > Date.now() &&
    devices.every(({ id }) => invitation.known.includes(id));
  useEffect(() => void run(() => client.listDevices().then(setDevices)), [run, client]);
  useEffect(() => {
    if (!isInviting) return;
    const timer = setInterval(() => client.listDevices().then(setDevices, () => {}), WATCH_MS);
    return () => clearInterval(timer);
  }, [client, isInviting]);

  async function invite(): Promise<void> {
    const [link, known] = await Promise.all([client.createSignInLink(), client.listDevices()]);
    setDevices(known);
    setInvitation({ ...link, known: known.map(({ id }) => id) });
  }

  async function revoke(id: string): Promise<void> {
    await client.revokeDevice(id);
    setInvitation(undefined);
    setDevices(devices.filter((device) => device.id !== id));
  }

  return (
    <Dialog title="Devices" onClose={onClose}>
      <ul className="devices" aria-label="Signed-in devices">
        {devices.map(({ id, userAgent, lastUsedAt, current }) => {
          const { browser, os, platform } = Bowser.parse(userAgent || "unknown");
          return (
            <li key={id} className="row">
              {platform.type === "mobile" ? <Smartphone className="muted" /> : <Monitor className="muted" />}
              <span className="grow">
                {[browser.name, os.name].filter(Boolean).join(" on ") || "Unknown browser"}
                <small className="muted">{current ? "This device" : `Last used ${dateText(lastUsedAt)}`}</small>
              </span>
              {!current && (
                <Button tone="quiet" disabled={isBusy} onClick={() => run(() => revoke(id))}>
                  Revoke
                </Button>
              )}
            </li>
          );
        })}
      </ul>
      <Problem text={problem} />
      {isInviting ? (
        <SignInCode url={invitation.url} />
      ) : (
        <footer>
          <Button tone="primary" disabled={isBusy} onClick={() => run(invite)}>
            <QrCode /> Sign in another device
          </Button>
        </footer>
      )}
    </Dialog>
  );
}

function SignInCode({ url }: { url: string }): ReactNode {
  const { data, size } = encode(url, { border: 4 });
  const squares = data.flatMap((row, y) => row.map((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : "")));
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);
  return (
    <>
      {isLocal ? (
        <p>
          Only this machine can open this link. To reach a phone, start the hub with <code>--tunnel tailscale</code> or{" "}
          <code>--tunnel cloudflare</code>.
        </p>
      ) : (
        <svg className="qr-code" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="QR code of the sign-in link">
          <path d={squares.join("")} />
        </svg>
      )}
      <CopyLine text={url} label="Copy link" />
      <p className="muted">It signs in one device, within 15 minutes. That device can do all that you can.</p>
    </>
  );
}
