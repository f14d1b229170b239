// One client of the Centrifuge endpoint: its commands, in order, and its end.

import { randomUUID } from "node:crypto";
import { Refusal } from "../../protocol/errors.js";
import { ABRIDGED_CHANNEL_PREFIX, REALTIME_CLOSE } from "../../protocol/events.js";
import type { Access } from "../access/access.js";
import type { Subscription } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { Connection } from "../http/connection.js";
import { asRefusal } from "../http/refusal.js";
import { FETCH_EVENT } from "./abridged-events.js";
import { COMMAND_ERRORS, type Command, channelFormat, parseCommands } from "./centrifuge-frames.js";
import { type Channels, type Join, personalChannel, REALTIME_TOKEN, type Subscriber } from "./channels.js";
import { Outbox, type Outgoing } from "./outbox.js";
import { UnreadBytes } from "./unread-bytes.js";
import { type Loss, ViewerStream } from "./viewer-stream.js";

export const PING_SECONDS = 25;

/** A client sees nothing of a message until all of it has come, and would take a large one for silence. */
const PIECE_BYTES = 16 * 1024;

export class CentrifugeSocket {
  private readonly subscriptions = new Map<string, Subscription>();
  private subscriber?: Subscriber;
  private commands: Promise<void> = Promise.resolve();
  private waitingCommands = 0;
  private owesPong = false;
  private takesPieces = false;
  private readonly outbox: Outbox;
  private readonly unread = new UnreadBytes();
  /** The abridged channels whose events have been left out because of a backlog. */
  private readonly skipped = new Set<string>();

  constructor(
    private readonly core: Core,
    private readonly access: Access,
    private readonly channels: Channels,
    readonly connection: Connection,
  ) {
    const { socket } = connection;
    this.outbox = new Outbox(connection.stream, {
      whole: (message) => {
        if (!this.takesPieces || message.length <= 2 * PIECE_BYTES) return socket.send(message, { binary: false });
        this.sendPieces(message);
        socket.send("");
      },
      chunk: (bytes) => (this.takesPieces ? this.sendPieces(bytes) : socket.send(bytes, { binary: false, fin: false })),
      endOfChunks: () => socket.send(""),
      fail: () => this.drop("gap"),
    });
    connection.onFrame((frame) => this.receive(frame.toString()));
    connection.onEnd(() => {
      for (const subscription of this.subscriptions.values()) subscription.close();
    });
  }

  ping(): void {
    if (!this.subscriber) return;
    if (this.owesPong) this.connection.close(REALTIME_CLOSE.noPong, "no pong");
    else this.sendPing();
    this.owesPong = true;
  }

  private sendPing(): void {
    this.unread.pinged();
    this.send({});
  }

  private pong(): void {
    this.unread.answered();
    if (this.unread.isBacklog) return;
    for (const channel of this.skipped) {
      this.outbox.send(channelFormat(channel, "abridged").encode([{ json: FETCH_EVENT, version: 0 }]));
    }
    this.skipped.clear();
  }

  /** A large message goes as binary pieces, which an empty text message ends. */
  private sendPieces(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES)
      this.connection.socket.send(bytes.subarray(at, at + PIECE_BYTES));
  }

  /** A viewer who falls behind skips to the newest, and does not wait for all that came before it. */
  private publishOrSkip(channel: string, chunk: Outgoing): void {
    if (this.unread.isBacklog) this.skipped.add(channel);
    else {
      this.outbox.send(chunk);
      if (this.unread.add(chunk.length)) this.sendPing();
    }
  }

  private send(reply: object): void {
    if (this.outbox.waitingBytes > this.core.limits.patchRequestBytes) this.drop("slow");
    else this.outbox.send(Buffer.from(JSON.stringify(reply)));
  }

  private receive(frame: string): void {
    const { jsonDepth, subscriptionsPerSocket } = this.core.limits;
    this.owesPong = false;
    for (const command of parseCommands(frame, jsonDepth)) {
      if (command.id === undefined) {
        if (!command.ping) this.pong();
        continue;
      }
      if (++this.waitingCommands > 2 * subscriptionsPerSocket) throw new Refusal("rate_limited", "too many commands");
      this.commands = this.commands.then(() => this.execute(command));
    }
  }

  private async execute({ id, connect, ping, refresh, subscribe, unsubscribe }: Command): Promise<void> {
    this.waitingCommands--;
    if (!this.connection.isOpen) return;
    try {
      if (Boolean(connect) === Boolean(this.subscriber))
        this.connection.close(REALTIME_CLOSE.badRequest, "connect must come first, once");
      else if (connect) await this.connect(id, connect);
      else if (ping) this.send({ id });
      // Another token may allow other things, so the client connects again with it.
      else if (refresh) this.connection.close(REALTIME_CLOSE.expired, "connect with the new token");
      else if (subscribe) await this.subscribe(id, subscribe.channel);
      else if (unsubscribe) {
        this.subscriptions.get(unsubscribe.channel)?.close();
        this.subscriptions.delete(unsubscribe.channel);
        this.send({ id, unsubscribe: {} });
      } else this.send({ id, error: COMMAND_ERRORS.methodNotFound });
    } catch (error) {
      const { status, code, message } = asRefusal(error, this.core.log);
      if (status >= 500) this.send({ id, error: COMMAND_ERRORS.internal });
      else if (status === 429) this.send({ id, error: COMMAND_ERRORS.tooManyRequests });
      else if (!connect) this.send({ id, error: COMMAND_ERRORS.permissionDenied });
      else if (code === "unauthenticated") this.send({ id, error: COMMAND_ERRORS.tokenExpired });
      else this.connection.close(REALTIME_CLOSE.revoked, message);
    }
  }

  private async connect(id: number | undefined, { token, data }: NonNullable<Command["connect"]>): Promise<void> {
    this.takesPieces = Object(data).pieces === true;
    const { claims: subscriber, expiresAt } = await this.access.credentials.find(token, REALTIME_TOKEN);
    const join = await this.channels.personal(subscriber);
    if (!this.connection.isOpen) return;
    const holder = "lease" in subscriber ? subscriber.lease : subscriber.person;
    this.connection.admit({ ...holder, expiresAt });
    this.subscriber = subscriber;
    const channel = personalChannel(subscriber);
    const ttl = Math.ceil(((expiresAt as number) - this.core.store.now()) / 1000);
    const terms = { client: randomUUID(), ping: PING_SECONDS, pong: true, expires: true, ttl };
    await this.joinAndAnswer(channel, join, { id, connect: { ...terms, subs: { [channel]: {} } } });
  }

  private async subscribe(id: number | undefined, channel: string): Promise<void> {
    const { subscriptionsPerSocket } = this.core.limits;
    if (this.subscriptions.has(channel)) return this.send({ id, error: COMMAND_ERRORS.alreadySubscribed });
    if (this.subscriptions.size > subscriptionsPerSocket) return this.send({ id, error: COMMAND_ERRORS.limitExceeded });
    const join = await this.channels.requested(this.subscriber as Subscriber, channel);
    if (this.connection.isOpen) await this.joinAndAnswer(channel, join, { id, subscribe: {} });
  }

  /** The answer promises every later event, so it waits for the bus; and it must come before any of them. */
  private async joinAndAnswer(channel: string, join: Join, answer: object): Promise<void> {
    const send = channel.startsWith(ABRIDGED_CHANNEL_PREFIX) ? this.publishOrSkip.bind(this, channel) : undefined;
    const viewer = new ViewerStream(this.outbox, this.core.limits.viewerBacklogBytes, this.drop, send);
    viewer.hold();
    const subscription = join(viewer);
    this.subscriptions.set(channel, subscription);
    await subscription.ready;
    if (!this.connection.isOpen) return;
    this.send(answer);
    viewer.resume();
  }

  private readonly drop = (loss: Loss): void =>
    this.connection.close(REALTIME_CLOSE[loss], loss === "slow" ? "too slow" : "events may have been lost");
}
