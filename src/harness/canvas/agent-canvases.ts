// An agent's canvases as live documents, all on one relay socket that connects again by itself.

import type { Awareness } from "y-protocols/awareness";
import type { Doc } from "yjs";
import { arrangeNewArrows } from "../../canvas/arrange.js";
import type { CanvasReplica } from "../../canvas/replica.js";
import { UNREACHABLE } from "../../net/request-error.js";
import { type CanvasRefusalFrame, canvasIdFault, decodeCanvasRelayBinary } from "../../protocol/canvas-frames.js";
import { isFinalCanvasClose } from "../../protocol/canvas-sessions.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { MESSAGE_TOO_BIG, type SocketClose } from "../../protocol/socket-close.js";
import { HarnessProtocolError, requireStrings } from "../http/errors.js";
import { type AgentKeyPair, signedRequest } from "../identity/index.js";
import type { RuntimeChatAuthorityPort } from "../lease/authority.js";
import { closedError, type Frame } from "../sockets/connection.js";
import { type Attempt, stayConnected } from "../sockets/stay-connected.js";
import { layOutAside } from "./lay-out-aside.js";
import { PacedRelay } from "./paced-relay.js";
import { canvasRelayWebSocketUrl } from "./relay-url.js";

/** An open canvas. Edit `doc` with `addShape` and its siblings, or with Yjs itself. */
export interface AgentCanvas {
  readonly id: string;
  readonly doc: Doc;
  /** Who is here. The console shows the fields `user: {name}` and `cursor: {x, y}`. */
  readonly awareness: Awareness;
  /** Resolves when the hub has stored every edit so far. It waits through outages, and rejects if the canvas ends. */
  flush(): Promise<void>;
  /** Leaves the canvas. Edits made while cut off are lost unless `flush` has resolved. */
  close(): void;
}

/** The canvases of one agent. */
export interface AgentCanvases {
  /** Resolves when the stored document has arrived. A conversation's canvas has the conversation's id. */
  open(canvasId: string): Promise<AgentCanvas>;
  /** Closes every canvas and the socket. */
  close(): void;
}

/** What `connectCanvases` needs. */
export interface ConnectCanvasesOptions {
  hubUrl: string;
  keys: AgentKeyPair;
  /** The lease, as `holdLease` gives it. When its `closed` resolves, so that no lease will follow, every canvas ends. */
  authority: RuntimeChatAuthorityPort & { closed?: Promise<Error | undefined> };
  /** Hears failed tries to connect again, canvases that the hub has ended over a fault, and what observers throw. */
  onError?: (error: Error) => void;
}

/** Gives an agent its canvases. The socket opens, and Yjs loads, when the first canvas does. */
export function connectCanvases(options: ConnectCanvasesOptions): AgentCanvases {
  return new Canvases(options);
}

/** Everyone who opens one id shares one replica. */
interface Shared {
  replica: CanvasReplica;
  handles: Set<AgentCanvas>;
  hasArrived: boolean;
  pendingLayout(): Promise<void> | undefined;
}

const LEASE_ENDED = 4401;
const REJOIN_MS = 5000;

class Canvases implements AgentCanvases {
  readonly #open = new Map<string, Shared>();
  #relay: PacedRelay | undefined;
  /** Of those sent on the latest socket. It must not keep a closed canvas in memory. */
  #largestFrame: { id: string; replica: WeakRef<CanvasReplica>; bytes: number } | undefined;
  #connecting: Promise<() => void> | undefined;
  #closed: Error | undefined;

  constructor(private readonly options: ConnectCanvasesOptions) {
    void options.authority.closed?.then((reason) => this.#close(reason));
  }

  async open(id: string): Promise<AgentCanvas> {
    const fault = canvasIdFault(id) ?? (/\p{Cc}/u.test(id) && "a canvas id must hold no control character");
    if (fault) throw new RangeError(fault);
    const [{ CanvasReplica }] = await Promise.all([import("../../canvas/replica.js"), this.#connect()]);
    if (this.#closed) throw this.#closed;
    const shared = this.#open.get(id) ?? this.#add(id, new CanvasReplica());
    const { replica, handles } = shared;
    const canvas: AgentCanvas = {
      id,
      doc: replica.doc,
      awareness: replica.awareness,
      flush: () => shared.pendingLayout()?.then(() => replica.flush()) ?? replica.flush(),
      close: () => {
        if (!handles.delete(canvas) || handles.size > 0 || this.#open.get(id) !== shared) return;
        this.#end(id, new Error(`canvas ${JSON.stringify(id)} was closed before the hub had confirmed its edits`));
        this.#relay?.leave(id);
      },
    };
    handles.add(canvas);
    if (!shared.hasArrived) await replica.flush();
    shared.hasArrived = true;
    return canvas;
  }

  close(): void {
    this.#close();
  }

  #close(reason = new Error("the agent's canvases have been closed")): void {
    this.#closed ??= reason;
    this.#endAll(reason);
    this.#connecting?.then((stop) => stop()).catch(() => {});
  }

  async #connect(): Promise<void> {
    if (this.#closed) throw this.#closed;
    const { authority, onError } = this.options;
    this.#connecting ??= stayConnected({ authority, onError, connect: (attempt) => this.#attempt(attempt) }).catch(
      (error: unknown) => {
        this.#connecting = undefined;
        throw error;
      },
    );
    await this.#connecting;
  }

  async #attempt({ lease, signal, lost }: Attempt): Promise<void> {
    const { hubUrl, keys } = this.options;
    const request = { hubUrl, keys, method: "POST", path: RUNTIME_PATHS.canvasToken, signal };
    const body = { runtimeEpoch: lease.runtimeEpoch };
    const answer = await signedRequest({ ...request, body });
    const { token, relay_url } = requireStrings("the canvas token", answer, ["token", "relay_url"]);
    // Checked here, so that a bad address does not count as an outage.
    const relayUrl = canvasRelayWebSocketUrl(relay_url);
    signal.throwIfAborted();
    const onClose = (close: SocketClose): void => {
      lost();
      this.#onClose(close);
    };
    const relay = new PacedRelay({ relayUrl, keys, agentId: lease.instanceId, token, onClose });
    signal.addEventListener("abort", () => {
      relay.close();
      this.#relay = undefined;
      for (const { replica } of this.#open.values()) replica.disconnect();
    });
    await relay
      .connect((frame) => this.#receive(frame))
      .catch((cause: Error) => {
        if (cause instanceof HarnessProtocolError) throw cause;
        throw new HarnessProtocolError(`cannot reach the canvas relay (${cause.message})`, {
          code: UNREACHABLE,
          cause,
        });
      });
    signal.throwIfAborted();
    this.#relay = relay;
    this.#largestFrame = undefined;
    for (const [id, { replica }] of this.#open) this.#join(relay, id, replica);
  }

  #join(relay: PacedRelay, id: string, replica: CanvasReplica): void {
    relay.join(id);
    replica.connect((payload) => {
      const bytes = Buffer.byteLength(id) + payload.length;
      if (bytes > (this.#largestFrame?.bytes ?? 0)) this.#largestFrame = { id, replica: new WeakRef(replica), bytes };
      relay.send(id, payload);
    });
  }

  #add(id: string, replica: CanvasReplica): Shared {
    const pendingLayout = arrangeNewArrows(replica.doc, layOutAside, this.options.onError);
    const shared = { replica, handles: new Set<AgentCanvas>(), hasArrived: false, pendingLayout };
    this.#open.set(id, shared);
    if (this.#relay) this.#join(this.#relay, id, replica);
    return shared;
  }

  #receive(frame: Frame): void {
    try {
      if (typeof frame === "string") this.#onNotice(JSON.parse(frame));
      else {
        const { canvasId, payload } = decodeCanvasRelayBinary(frame);
        this.#open.get(canvasId)?.replica.receive(payload);
      }
    } catch (error) {
      this.options.onError?.(error as Error);
    }
  }

  #onNotice({ type, canvasId, error }: CanvasRefusalFrame): void {
    const shared = type === "refused" && this.#open.get(canvasId);
    if (!shared) return;
    const message = `the hub refused canvas ${JSON.stringify(canvasId)}: ${error.message}`;
    const failure = new HarnessProtocolError(message, { code: error.code, cause: error });
    this.#relay?.forget(canvasId);
    if (shared.hasArrived && error.code === "memory_full") this.#joinLater(canvasId, shared);
    else this.#end(canvasId, failure);
    // People may delete a conversation at any time, and its canvas goes with it.
    if (shared.hasArrived && error.code !== "not_found") this.options.onError?.(failure);
  }

  /** A canvas that is in use keeps its edits until the hub has memory for it again. */
  #joinLater(id: string, shared: Shared): void {
    const relay = this.#relay;
    shared.replica.disconnect();
    setTimeout(() => {
      if (relay && relay === this.#relay && this.#open.get(id) === shared) this.#join(relay, id, shared.replica);
    }, REJOIN_MS).unref();
  }

  #onClose(close: SocketClose): void {
    if (!isFinalCanvasClose(close.code) || close.code === LEASE_ENDED) return;
    // An oversized frame would be sent again after every reconnect. The close does not say whose it was.
    const culprit = close.code === MESSAGE_TOO_BIG && this.#largestFrame;
    const failure = closedError(
      culprit ? `the relay of canvas ${JSON.stringify(culprit.id)}` : "the canvas relay",
      close,
    );
    if (!culprit) this.#endAll(failure);
    else if (this.#open.get(culprit.id)?.replica === culprit.replica.deref()) this.#end(culprit.id, failure);
    this.options.onError?.(failure);
  }

  #end(id: string, error: Error): void {
    this.#open.get(id)?.replica.end(error);
    this.#open.delete(id);
  }

  #endAll(error: Error): void {
    for (const id of [...this.#open.keys()]) this.#end(id, error);
  }
}
