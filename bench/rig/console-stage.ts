import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { generateAgentKeyPair, serveAgent } from "waggle-harness";
import { createClient } from "waggle-harness/client";
import { startHub } from "waggle-harness/hub";
import { launchChromium } from "../../test/support/chromium.js";

/** Runs `measure` with a hub's `client`, an `agent`, a browser's `page`, and `signIn`, which takes the hub's address. */
export async function withConsole(onPrompt, measure) {
  const dataDir = mkdtempSync(join(tmpdir(), "waggle-bench-"));
  const cleanups = [() => rmSync(dataDir, { recursive: true, force: true })];
  try {
    const hub = await startHub({ dataDir, port: 0 });
    cleanups.unshift(() => hub.close());
    const client = createClient({ hubUrl: hub.url, token: hub.adminKey });
    const { enrollToken } = await client.addAgent({ name: "bench" });
    const agent = await serveAgent({ hubUrl: hub.url, enrollToken, keys: generateAgentKeyPair(), onPrompt });
    cleanups.unshift(() => agent.stop({ graceMs: 0 }));
    const browser = await launchChromium();
    cleanups.unshift(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    page.setDefaultTimeout(120_000);
    async function signIn(url) {
      await page.goto(`${url}/${new URL((await client.createSignInLink()).url).hash}`);
      await page.getByRole("textbox", { name: "Message" }).waitFor();
    }
    return await measure({ page, client, agent, signIn });
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
