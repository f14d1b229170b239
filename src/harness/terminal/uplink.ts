import type { WebSocket } from "ws";
import { pause } from "../../net/pause.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { TERMINAL_CLOSE, type TerminalSize } from "../../protocol/terminal.js";
import { type AgentKeyPair, signedRequest } from "../identity/index.js";
import { closedError } from "../sockets/connection.js";
import type { Attempt } from "../sockets/stay-connected.js";
import { openWebSocket } from "../sockets/web-socket.js";
import { TerminalBridgeClient } from "./bridge-client.js";
import type { OutputSender } from "./output-sender.js";

/** Where a socket to the bridge goes, where its output comes from, and who hears what it receives. */
export interface UplinkOptions {
  hubUrl: string;
  keys: AgentKeyPair;
  conversationId?: string;
  sender: OutputSender;
  onInput(text: string): void;
  onResize(size: TerminalSize): void;
  /** The bridge has taken a newer socket of this agent in place of this one. */
  onReplaced(error: Error): void;
  /** Another process of this agent shares its terminal, so no socket is opened for now. */
  onStandBy(): void;
}

/** How often a process that stands by asks whether the terminal has fallen to it. */
const STAND_BY_MS = 5000;

/** Opens one socket to the bridge, and gives it to the sender for as long as it lasts. */
export async function connectUplink(
  { hubUrl, keys, conversationId, sender, ...listener }: UplinkOptions,
  attempt: Attempt,
): Promise<void> {
  const { lease, signal } = attempt;
  const path = `${RUNTIME_PATHS.bridgeConfig}?runtimeEpoch=${encodeURIComponent(lease.runtimeEpoch)}`;
  const config = (await signedRequest({ hubUrl, keys, method: "GET", path, signal })) as {
    url: string;
    standBy?: true;
  };
  signal.throwIfAborted();
  if (config.standBy) {
    void pause(STAND_BY_MS, signal).then(attempt.lost);
    attempt.succeeded();
    return listener.onStandBy();
  }
  let socket: WebSocket;
  let sent = 0;
  let acked = 0;
  const client = new TerminalBridgeClient({
    bridgeUrl: config.url,
    keys,
    lease,
    conversationId,
    socketFactory(url) {
      socket = openWebSocket(url);
      return socket.once("upgrade", (response) => response.socket.on("drain", () => sender.pace()));
    },
    onInput: listener.onInput,
    onControl(control) {
      if (control.type === "resize") listener.onResize({ cols: control.cols, rows: control.rows });
      if (control.type !== "ack") return;
      acked = control.bytes;
      sender.pace();
    },
    onClose(close) {
      if (close.code === TERMINAL_CLOSE.replaced) listener.onReplaced(closedError("the terminal bridge", close));
      attempt.lost();
    },
  });
  signal.addEventListener("abort", () => {
    sender.disconnect();
    client.close();
  });
  await client.connect();
  signal.throwIfAborted();
  const { speaksControl } = client;
  await sender.connect({
    startsBlank: speaksControl,
    send(text) {
      sent += Buffer.byteLength(text);
      client.send(text);
    },
    resized: (size) => speaksControl && client.sendControl({ type: "resize", ...size }),
    backlog: () => (speaksControl ? sent - acked : socket.bufferedAmount),
  });
}
