import { renderUnicodeCompact } from "uqr";
import { type Client, createClient } from "../client/index.js";
import { isLoopback } from "../hub/http/origins.js";
import type { Hub } from "../hub/index.js";
import { print } from "./output.js";

/** Prints a new sign-in link: with a QR code if a phone can reach it, and otherwise with how to get one that it can. */
export async function printSignInLink(client: Client): Promise<void> {
  const { url, expiresAt } = await client.createSignInLink();
  const minutes = Math.round((Date.parse(expiresAt) - Date.now()) / 60_000);
  print(`Sign in to the console (this link works once, for ${minutes} minutes):\n\n  ${url}\n`);
  if (isLoopback(new URL(url).hostname)) {
    print(
      "For a phone, start the hub with --tunnel tailscale, with --tunnel cloudflare, or behind a proxy with --public-url.",
    );
    return;
  }
  const lines = renderUnicodeCompact(url, { border: 2 }).split("\n");
  // White on black whatever the terminal's theme, because not every scanner reads an inverted code.
  print(lines.map((line) => `  ${process.stdout.isTTY ? `\x1b[97;40m${line}\x1b[0m` : line}`).join("\n"));
}

/** Prints a sign-in link to a terminal. Other output ends up in logs, and is only told how to get one. */
export async function offerSignInLink(hub: Hub): Promise<void> {
  if (process.stdout.isTTY) await printSignInLink(createClient({ hubUrl: hub.url, token: hub.adminKey }));
  else print('Run "waggle link" to sign in to the console.');
}
