import { freePort, newFolder, program, slowFsyncEnvironment, startServer } from "../rig/servers.js";

/** Durable Streams' Rust server with its defaults, by which it answers after a group `fdatasync`. */
export async function startRustServer({ slowFsync }) {
  const port = await freePort();
  const args = ["--port", String(port), "--data-dir", newFolder()];
  return startServer(program("durable-streams-server"), args, { port, env: slowFsync && slowFsyncEnvironment() });
}
