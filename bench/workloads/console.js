import { importTypeScript } from "../rig/servers.js";

/** The console in Chromium. */
export async function browser({ smoke }) {
  const { measureConsole } = await importTypeScript("console.ts");
  const { opening, typing } = await measureConsole(smoke ? { sizes: [10] } : {});
  const figures = ({ p50Ms, p95Ms, maxMs }) => ({ "p50 ms": p50Ms, "p95 ms": p95Ms, "longest ms": maxMs });
  const rows = [
    ...opening.map((row) => [`Opening ${row.messages} messages`, figures(row)]),
    ...typing.map((row) => [`A key, with this reply streaming: ${row.reply}`, figures(row)]),
  ];
  return { rows: Object.fromEntries(rows) };
}
