// The bus between nodes, on Redis's channels. Nothing is kept or sent again: where messages may have been lost,
// listeners hear a gap and ask the store.

import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { deserialize, serialize } from "node:v8";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { backoffMs } from "../../net/backoff.js";
import { corkUntilNextTick } from "../../net/corking.js";
import { reasonOf, serviceUrlOf } from "../service-url.js";
import type { NodeStatus } from "../storage/postgres-membership.js";
import type { Bus, Transport } from "./bus.js";

const HEARTBEAT_MS = 1000;
const SILENCE_MS = 5000;
const MAX_MISSED_BEATS = 8;

/** Messages are dropped while this much waits for a slow Redis. */
const MAX_UNSENT_BYTES = 32 * 1024 * 1024;

/** Every message starts with its sender's id. */
const ID_BYTES = 8;

/** Every node sends its beats here, and hears the others'. */
const NODES = "nodes";
type Beat = { hasLostMessages: boolean; isLast: boolean };

/** Connects `bus` to the other nodes of the same database. Other databases' nodes may use the same Redis. */
export async function openRedisTransport(
  url: string,
  databaseId: string,
  bus: Bus,
  log: Logger,
): Promise<RedisTransport> {
  const { href, address } = serviceUrlOf(url, "--redis-url", ["redis", "rediss"]);
  const transport = new RedisTransport(href, `waggle:${databaseId}:`, bus, log);
  try {
    await transport.connect();
    return transport;
  } catch (error) {
    await transport.close();
    throw new Error(`cannot use Redis at ${address}: ${transport.problem ?? reasonOf(error)}`);
  }
}

export class RedisTransport implements Transport {
  /** Why the connection is down. Only the text is kept, because ioredis's errors carry their command's arguments. */
  problem?: string;
  isClosed = false;
  private readonly id = randomBytes(ID_BYTES);
  private readonly channels = new Set<string>();
  /** By the id of each other node. */
  private readonly missedBeats = new Map<string, number>();
  private readonly redis: Redis;
  private heartbeat?: NodeJS.Timeout;
  private hasLostMessages = false;
  private confirmedBeats = 0;

  constructor(
    url: string,
    private readonly prefix: string,
    private readonly bus: Bus,
    private readonly log: Logger,
  ) {
    const { protocol, hostname } = new URL(url);
    const hasName = !isIP(hostname) && !hostname.startsWith("[");
    this.redis = new Redis(url, {
      // Hosted servers share an address and are told apart by SNI, which Node sends only when it is given the name.
      tls: protocol === "rediss:" && hasName ? { servername: hostname } : undefined,
      // In RESP3 one connection both publishes and listens.
      protocol: 3,
      lazyConnect: true,
      enableOfflineQueue: false,
      autoResubscribe: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      maintNotifications: "disabled",
      connectTimeout: SILENCE_MS,
      socketTimeout: SILENCE_MS,
      retryStrategy: (attempt) => backoffMs(attempt, 1000),
    });
    this.redis.on("error", (error) => this.report(error));
    this.redis.on("messageBuffer", (channel, bytes) => this.hear(channel.toString().slice(prefix.length), bytes));
    this.channels.add(prefix + NODES);
  }

  /** This node's id, and how many of its heartbeats Redis has confirmed. */
  get status(): NodeStatus {
    return { id: this.id.toString("hex"), beats: this.confirmedBeats };
  }

  /** Whether another node's heartbeats arrive here. */
  hears(id: string): boolean {
    return this.missedBeats.has(id);
  }

  async connect(): Promise<void> {
    await this.redis.connect();
    await this.redis.subscribe(...this.channels);
    // Nobody listens there; it shows at the start whether this user may publish.
    await this.redis.publish(this.prefix, "");
    this.redis.on("ready", () => this.resume());
    this.beat();
    this.heartbeat = setInterval(() => {
      this.beat();
      this.countSilence();
      // Redis answers in order, so it has passed the heartbeat on by then.
      this.redis.ping().then(
        () => this.confirmedBeats++,
        () => {},
      );
    }, HEARTBEAT_MS);
  }

  send(topic: string, message: unknown): void {
    const { status, stream } = this.redis;
    if (status !== "ready" || stream.writableLength > MAX_UNSENT_BYTES) {
      this.lose();
      return;
    }
    corkUntilNextTick(stream);
    this.redis.publish(this.prefix + topic, Buffer.concat([this.id, serialize(message)])).catch(this.lose);
  }

  async listen(topic: string): Promise<void> {
    this.channels.add(this.prefix + topic);
    await this.redis.subscribe(this.prefix + topic).catch(this.startOver);
  }

  unlisten(topic: string): void {
    this.channels.delete(this.prefix + topic);
    this.redis.unsubscribe(this.prefix + topic).catch(this.startOver);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.heartbeat);
    this.redis.removeAllListeners("ready");
    this.beat(true);
    // Redis answers in order, so the last messages have gone out when this returns.
    await this.redis.ping().catch(() => {});
    this.redis.disconnect();
  }

  private hear(topic: string, bytes: Buffer): void {
    const sender = bytes.subarray(0, ID_BYTES);
    if (this.id.equals(sender)) return;
    try {
      const message = deserialize(bytes.subarray(ID_BYTES));
      if (topic === NODES) this.hearBeat(sender.toString("hex"), message);
      else this.bus.receive(topic, message);
    } catch {
      this.log.warn({ topic }, "a message from Redis could not be read; do all nodes run the same Node.js?");
      this.bus.gap();
    }
  }

  private hearBeat(node: string, { hasLostMessages, isLast }: Beat): void {
    // A node that is starting waits to hear the others.
    if (!isLast && !this.hears(node) && !this.isClosed) this.beat();
    if (isLast) this.missedBeats.delete(node);
    else this.missedBeats.set(node, 0);
    if (hasLostMessages) this.bus.gap();
  }

  /** A new connection has no subscriptions, and the old one may have swallowed messages in both directions. */
  private resume(): void {
    const subscribed = this.redis.call("subscribe", [...this.channels]);
    this.lose();
    this.beat();
    subscribed.then(() => {
      this.problem = undefined;
      this.log.info("Redis is back");
      this.bus.gap();
    }, this.startOver);
  }

  /** It also shows when the connection is dead, which only an unanswered command can. */
  private beat(isLast = false): void {
    const { hasLostMessages } = this;
    this.hasLostMessages = false;
    this.send(NODES, { hasLostMessages, isLast } satisfies Beat);
  }

  /** A node that dies may have stored what it never published. Counting beats, not time, ignores our own pauses. */
  private countSilence(): void {
    if (this.redis.status !== "ready") return;
    for (const [node, missed] of this.missedBeats) {
      this.missedBeats.set(node, missed + 1);
      if (missed < MAX_MISSED_BEATS) continue;
      this.missedBeats.delete(node);
      this.log.warn("another node has gone silent");
      this.bus.gap();
    }
  }

  private report(error: unknown): void {
    if (this.problem) return;
    this.problem = reasonOf(error);
    if (this.heartbeat)
      this.log.warn({ reason: this.problem }, "Redis is out of reach, so nodes cannot hear each other");
  }

  /** Makes the other nodes hear a gap. */
  readonly lose = (): void => {
    this.hasLostMessages = true;
  };

  /** A subscription failed. Either the connection is down already, or a new one must put it right. */
  private readonly startOver = (error: unknown): void => {
    if (this.redis.status !== "ready") return;
    this.report(error);
    this.redis.disconnect(true);
  };
}
