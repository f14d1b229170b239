// A subscription's endpoint is a URL from a browser, to which the hub will post. So only known hosts are taken.

import { Refusal } from "../../protocol/errors.js";

const BROWSER_SERVICES = [
  "fcm.googleapis.com",
  "*.push.apple.com",
  "*.push.services.mozilla.com",
  "*.notify.windows.com",
];

/** A host that the operator adds, in the form in which endpoints are compared with it. */
export function pushHostOf(text: string): string {
  const host = text.trim().toLowerCase().replace(/:443$/, "");
  if (/^(\*\.)?[a-z\d-]+(\.[a-z\d-]+)*(:\d{1,5})?$/.test(host)) return host;
  throw new Error(`a push host must be a name such as push.example.com or *.example.com, not ${JSON.stringify(text)}`);
}

/** The endpoint in its normal form, or the reason why the hub will not post to it. */
export function checkEndpoint(endpoint: string, addedHosts: string[]): string | Refusal {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  // Parsers of URLs disagree about hosts with other characters.
  if (url?.protocol !== "https:" || url.username || url.password || !/^[a-z\d.-]+$/.test(url.hostname)) {
    return new Refusal("invalid_request", "endpoint: must be an https URL with a plain host name");
  }
  const allows = (host: string): boolean =>
    host.startsWith("*.") ? url.host.endsWith(host.slice(1)) : url.host === host;
  if ([...BROWSER_SERVICES, ...addedHosts].some(allows)) return url.href;
  return new Refusal(
    "forbidden",
    `${url.host} is no push service that this hub knows; its operator can add it with --push-host`,
  );
}
