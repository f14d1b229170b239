import type { Hub } from "../../hub/index.js";
import { note, noteError, print } from "../output.js";
import { offerSignInLink } from "../sign-in-link.js";
import { TUNNEL_PROGRAMS, type TunnelName } from "./programs.js";
import { openTunnel } from "./tunnel.js";

/** Puts a tunnel in front of a hub, whose public URL follows it. If the tunnel cannot start, the hub is closed. */
export async function behindTunnel(hub: Hub, name: TunnelName): Promise<Hub> {
  const program = TUNNEL_PROGRAMS[name];
  let isFirst = true;
  function onAddress(address: string): void {
    hub.setPublicUrl(address);
    print(isFirst ? `The tunnel's address is ${address}\n${program.caution}` : `The tunnel has moved to ${address}`);
    if (!isFirst) offerSignInLink(hub).catch(noteError);
    isFirst = false;
  }
  try {
    const closeTunnel = await openTunnel(program, hub.url, { onAddress, onTrouble: note });
    return Object.create(hub, { close: { value: () => hub.close().finally(closeTunnel) } });
  } catch (error) {
    await hub.close();
    throw error;
  }
}
