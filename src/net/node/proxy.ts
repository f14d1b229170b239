// Which proxy the environment names for a URL, read as curl reads it, and the agent that goes through it.

import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import { BlockList, isIP } from "node:net";
import { unescape as unescapeUrl } from "node:querystring";

const require = createRequire(import.meta.url);

const NEVER_PROXIED = "localhost,127.0.0.0/8,0.0.0.0,::1,::";

const variable = (name: string): string => process.env[name.toLowerCase()] || process.env[name] || "";
const isSecure = ({ protocol }: URL): boolean => protocol === "https:" || protocol === "wss:";
const variableFor = (url: URL): string => (isSecure(url) ? "HTTPS_PROXY" : "HTTP_PROXY");

/** Whether the environment names a proxy for URLs of this scheme, be this one exempt or not. */
export const hasProxySetting = (url: URL): boolean => variable(variableFor(url)) !== "";

/** Whether an entry of `NO_PROXY` covers a URL: `*`, a name with its subdomains, an address or a range, and a port. */
function covers(entry: string, url: URL): boolean {
  const [, name = entry, port] = (isIP(entry) ? null : /^\[?([^/]*?)\]?(?::(\d+))?$/.exec(entry)) ?? [];
  if (port && port !== (url.port || (isSecure(url) ? "443" : "80"))) return false;
  const host = url.hostname.replace(/^\[|[\].]$/g, "");
  const [address = "", bits] = name.split("/");
  const family = isIP(address);
  if (!family) return name === "*" || `.${host}`.endsWith(name.replace(/^\*?\.?/, "."));
  const allBits = family === 4 ? 32 : 128;
  const prefix = Number(bits ?? allBits);
  if (!Number.isInteger(prefix) || prefix < 0 || prefix > allBits) return false;
  const range = new BlockList();
  range.addSubnet(address, prefix, family === 4 ? "ipv4" : "ipv6");
  return range.check(host, isIP(host) === 4 ? "ipv4" : "ipv6");
}

function proxyFor(url: URL): URL | undefined {
  const text = variable(variableFor(url));
  const exempt = `${NEVER_PROXIED},${variable("NO_PROXY")}`.toLowerCase().match(/[^\s,]+/g);
  if (!text || exempt?.some((entry) => covers(entry, url))) return undefined;
  const href = text.includes("://") ? text : `http://${text}`;
  if (URL.canParse(href) && /^https?:/i.test(href)) return new URL(href);
  // The value may hold a password, so it is not quoted.
  throw new TypeError(`${variableFor(url)} must be a URL such as http://proxy.example.com:3128`);
}

/** For errors: which proxy a URL is reached through, if any, without its credentials. */
export function throughProxy(url: URL): string {
  const proxy = proxyFor(url);
  return proxy ? ` through the proxy ${proxy.host}` : "";
}

/** An agent for requests or sockets to this URL's host: through its proxy if it has one, and otherwise direct. */
export function agentFor(url: URL, options: http.AgentOptions = {}): http.Agent {
  const proxy = proxyFor(url);
  if (!proxy) return new (isSecure(url) ? https : http).Agent(options);
  // Not in the URL, which the libraries print when `DEBUG` is set.
  const secret = Buffer.from(unescapeUrl(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = proxy.username || proxy.password ? { "Proxy-Authorization": `Basic ${secret}` } : {};
  if (url.protocol === "http:") {
    const { HttpProxyAgent }: typeof import("http-proxy-agent") = require("http-proxy-agent");
    return new HttpProxyAgent(proxy.origin, { ...options, headers });
  }
  const { HttpsProxyAgent }: typeof import("https-proxy-agent") = require("https-proxy-agent");
  return new HttpsProxyAgent(proxy.origin, { ...options, headers });
}
