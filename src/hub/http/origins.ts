import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { Refusal } from "../../protocol/errors.js";

/** Which hosts and pages may reach a hub. */
export interface OriginRules {
  allowOrigins: string[];
  /** The host that the hub listens on. */
  host: string;
}

/** Whether a host name or an address can only mean this machine. */
export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** Gives the check that runs before every route and upgrade. It answers the origin at which the caller sees the hub. */
export function originCheck(
  { allowOrigins, host }: OriginRules,
  hub: { publicUrl?: string },
): (request: IncomingMessage) => string {
  const ownNames = [host.toLowerCase(), hostname().toLowerCase()];
  // A page that rebinds its name to this machine still sends that name. It cannot send an address.
  const isOwn = (name: string): boolean =>
    isLoopback(name) || (!isLoopback(host) && (isIP(name.replace(/^\[|\]$/g, "")) !== 0 || ownNames.includes(name)));

  return ({ headers }) => {
    const { publicUrl } = hub;
    const publicAuthority = publicUrl?.slice(publicUrl.indexOf("//") + 2);
    const publicName = publicAuthority?.replace(/:\d+$/, "");
    const authority = headers.host?.toLowerCase() ?? "";
    const name = authority.replace(/:\d+$/, "");
    if (name !== publicName && !isOwn(name)) {
      throw new Refusal("bad_host", `this hub does not answer to "${name}"; start it with --public-url to add a name`);
    }
    const direct = `http://${authority}`;
    const isProxied = authority === publicAuthority || !isOwn(name) || headers["x-forwarded-for"] !== undefined;
    const own = publicUrl && isProxied ? publicUrl : direct;
    const { origin } = headers;
    if (origin !== undefined && origin !== own && origin !== publicUrl && !allowOrigins.includes(origin)) {
      throw new Refusal("bad_origin", `pages from ${origin} may not call this hub; add it with --allow-origin`);
    }
    return own;
  };
}
