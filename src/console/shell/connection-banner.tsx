import { CloudOff } from "lucide-react";
import type { ReactNode } from "react";
import type { Client, ConnectionState } from "../../client/index.js";
import { Button } from "../controls/button.js";

/** Says that the hub cannot be reached, for as long as that is so. */
export function ConnectionBanner({ client, connection }: { client: Client; connection: ConnectionState }): ReactNode {
  if (connection !== "disconnected") return null;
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
