// Serves the canvas tools on a socket in a private folder. A session's pass opens its own canvas, and no other.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { McpServerStdio } from "@agentclientprotocol/sdk";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { canvasTools, type OpenCanvas } from "./canvas-tools.js";

const BRIDGE = fileURLToPath(new URL("./canvas-bridge.js", import.meta.url));
const PASS_LENGTH = 64;

/** One session's way to its canvas. */
export interface CanvasPass {
  /** What to give the agent. Every ACP agent takes a stdio server, and not every one takes HTTP. */
  server: McpServerStdio;
  revoke(): void;
}

export class CanvasServer {
  readonly #server = createServer((socket) => this.#greet(socket));
  readonly #passes = new Map<string, OpenCanvas>();
  /** Each socket, with the pass that it has shown. */
  readonly #sockets = new Map<Socket, string | undefined>();
  readonly #address: string;

  private constructor(readonly folder: string) {
    this.#address = join(process.platform === "win32" ? "\\\\?\\pipe" : "", folder, "socket");
  }

  static async listen(): Promise<CanvasServer> {
    const canvases = new CanvasServer(await mkdtemp(join(tmpdir(), "waggle-canvas-")));
    await once(canvases.#server.listen(canvases.#address), "listening");
    return canvases;
  }

  issuePass(openCanvas: OpenCanvas): CanvasPass {
    const pass = randomBytes(PASS_LENGTH / 2).toString("hex");
    this.#passes.set(pass, openCanvas);
    const env = [
      { name: "CANVAS_SOCKET", value: this.#address },
      { name: "CANVAS_PASS", value: pass },
    ];
    return {
      server: { name: "waggle-canvas", command: process.execPath, args: [BRIDGE], env },
      revoke: () => {
        this.#passes.delete(pass);
        for (const [socket, shown] of this.#sockets) if (shown === pass) socket.destroy();
      },
    };
  }

  async close(): Promise<void> {
    this.#server.close();
    for (const socket of this.#sockets.keys()) socket.destroy();
    await rm(this.folder, { recursive: true, force: true });
  }

  #greet(socket: Socket): void {
    this.#sockets.set(socket, undefined);
    socket.on("error", () => socket.destroy()).on("close", () => this.#sockets.delete(socket));
    const readPass = (): void => {
      const pass: string | undefined = socket.read(PASS_LENGTH)?.toString();
      if (pass === undefined) return;
      socket.off("readable", readPass);
      const openCanvas = this.#passes.get(pass);
      if (!openCanvas) return void socket.destroy();
      this.#sockets.set(socket, pass);
      serveStdio(() => canvasTools(openCanvas), { transport: new StdioServerTransport(socket, socket) });
    };
    socket.on("readable", readPass);
  }
}
