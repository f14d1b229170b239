// The bus between nodes, on Redis's channels. Nothing is kept or sent again: where messages may have been lost,
// listeners hear a gap and ask the store.

import { randomBytes } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { backoffMs } from "../../protocol/backoff.js";
import { addressOf, reasonOf } from "../service-url.js";
import type { Receiver, Transport } from "./bus.js";

const HEARTBEAT_MS = 1000;
const SILENCE_MS = 5000;

/** Messages are dropped while this much waits for a slow Redis. */
const MAX_UNSENT_BYTES = 32 * 1024 * 1024;

/** Every message starts with its sender's id. */
const ID_BYTES = 8;

/** Every node listens here, for word that another could not send all of its messages. */
const GAPS = "gaps";

/** Connects `receiver` to the other nodes of the same database. Other databases' nodes may use the same Redis. */
export async function openRedisTransport(
  url: string,
  databaseId: string,
  receiver: Receiver,
  log: Logger,
): Promise<Transport> {
  const address = addressOf(url, "--redis-url", ["redis", "rediss"]);
  const transport = new RedisTransport(url, `waggle:${databaseId}:`, receiver, log);
  try {
    await transport.connect();
    return transport;
  } catch (error) {
    await transport.close();
    throw new Error(`cannot use Redis at ${address}: ${transport.problem ?? reasonOf(error)}`);
  }
}

class RedisTransport implements Transport {
  /** Why the connection is down. Only the text is kept, because ioredis's errors carry their command's arguments. */
  problem?: string;
  private readonly id = randomBytes(ID_BYTES);
  private readonly channels = new Set<string>();
  private readonly redis: Redis;
  private heartbeat?: NodeJS.Timeout;
  private hasLostMessages = false;

  constructor(
    url: string,
    private readonly prefix: string,
    private readonly receiver: Receiver,
    private readonly log: Logger,
  ) {
    this.redis = new Redis(url, {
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
    this.channels.add(prefix + GAPS);
  }

  async connect(): Promise<void> {
    await this.redis.connect();
    await this.redis.subscribe(...this.channels);
    // Nobody listens there; it shows at the start whether this user may publish.
    await this.redis.publish(this.prefix, "");
    this.redis.on("ready", () => this.resume());
    this.heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS);
  }

  send(topic: string, message: unknown): void {
    const { status, stream } = this.redis;
    if (status !== "ready" || stream.writableLength > MAX_UNSENT_BYTES) {
      this.lose();
      return;
    }
    if (!stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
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
    clearInterval(this.heartbeat);
    this.redis.removeAllListeners("ready");
    // Redis answers in order, so the last messages have gone out when this returns.
    await this.redis.ping().catch(() => {});
    this.redis.disconnect();
  }

  private hear(topic: string, bytes: Buffer): void {
    if (this.id.equals(bytes.subarray(0, ID_BYTES))) return;
    try {
      if (topic === GAPS) this.receiver.gap();
      else this.receiver.receive(topic, deserialize(bytes.subarray(ID_BYTES)));
    } catch {
      this.log.warn({ topic }, "a message from Redis could not be read; do all nodes run the same Node.js?");
      this.receiver.gap();
    }
  }

  /** A new connection has no subscriptions, and the old one may have swallowed messages in both directions. */
  private resume(): void {
    const subscribed = this.redis.call("subscribe", [...this.channels]);
    this.announceGap();
    subscribed.then(() => {
      this.problem = undefined;
      this.log.info("Redis is back");
      this.receiver.gap();
    }, this.startOver);
  }

  /** Sends something in any case, since only an unanswered command shows that a connection is dead. */
  private beat(): void {
    if (this.hasLostMessages) this.announceGap();
    else this.redis.ping().catch(() => {});
  }

  private announceGap(): void {
    this.hasLostMessages = false;
    this.send(GAPS, null);
  }

  private report(error: unknown): void {
    if (this.problem) return;
    this.problem = reasonOf(error);
    if (this.heartbeat)
      this.log.warn({ reason: this.problem }, "Redis is out of reach, so nodes cannot hear each other");
  }

  private readonly lose = (): void => {
    this.hasLostMessages = true;
  };

  /** A subscription failed. Either the connection is down already, or a new one must put it right. */
  private readonly startOver = (error: unknown): void => {
    if (this.redis.status !== "ready") return;
    this.report(error);
    this.redis.disconnect(true);
  };
}
