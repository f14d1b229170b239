import { CloudCheck, CloudOff } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Client, ConnectionState } from "../../client/index.js";
import { Button } from "../controls/button.js";

/** A dead connection is often replaced faster than anyone can read that it was lost. */
const AFTERWARDS_MS = 3000;

/** Says that the hub cannot be reached, for as long as that is so, and then that it is back. */
export function ConnectionBanner({ client, connection }: { client: Client; connection: ConnectionState }): ReactNode {
  const isLost = connection === "disconnected";
  const [wasLost, setWasLost] = useState(false);
  if (isLost && !wasLost) setWasLost(true);
  useEffect(() => {
    if (isLost) return;
    const timer = setTimeout(() => setWasLost(false), AFTERWARDS_MS);
    return () => clearTimeout(timer);
  }, [isLost]);

  if (!wasLost) return null;
  if (!isLost) {
    return (
      <div className="banner row" role="status">
        <CloudCheck /> The connection was lost. Reconnected.
      </div>
    );
  }
  return (
    <div className="banner row" role="alert">
      <CloudOff />
      <span className="grow">The connection to the hub is lost. Trying again…</span>
      <Button tone="quiet" onClick={() => client.reconnect()}>
        Try now
      </Button>
    </div>
  );
}
