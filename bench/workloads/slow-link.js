import { importTypeScript } from "../rig/servers.js";

/** The console in Chromium, behind a slow link. */
export async function viewer({ smoke }) {
  const { measureSlowConsole } = await importTypeScript("slow-console.ts");
  return { rows: await measureSlowConsole({ smoke }) };
}
