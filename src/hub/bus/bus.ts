import type { Logger } from "pino";

/** A name on the bus, typed by what is published under it: plain data, bytes included. */
export interface Topic<Message> {
  name: string;
  /** Never set; it only carries the type. */
  message?: Message;
}

export interface Subscription {
  /** Resolves when other nodes' messages reach the listener, or, during an outage, when a gap will be reported. */
  ready: Promise<void>;
  close(): void;
}

/** Carries messages between nodes. */
export interface Transport {
  send(topic: string, message: unknown): void;
  /** Never rejects. */
  listen(topic: string): Promise<void>;
  unlisten(topic: string): void;
  close(): Promise<void>;
}

interface Listener {
  onMessage(message: unknown): void;
  onGap?(): void;
}

/**
 * Hints for listeners on every node. Those on this node hear a message at once, and get the very object, so they
 * must not change it. Others hear one node's messages in order, but may miss some: the store is the truth.
 */
export class Bus {
  transport?: Transport;
  private readonly topics = new Map<string, { listeners: Set<Listener>; ready: Promise<void> }>();

  constructor(private readonly log: Logger) {}

  publish<Message>(topic: Topic<Message>, message: Message): void {
    this.transport?.send(topic.name, message);
    this.receive(topic.name, message);
  }

  subscribe<Message>(
    { name }: Topic<Message>,
    onMessage: (message: Message) => void,
    onGap?: () => void,
  ): Subscription {
    const topic = this.topics.get(name) ?? {
      listeners: new Set(),
      ready: this.transport?.listen(name) ?? Promise.resolve(),
    };
    const listener: Listener = { onMessage, onGap };
    this.topics.set(name, topic);
    topic.listeners.add(listener);
    return {
      ready: topic.ready,
      close: () => {
        if (!topic.listeners.delete(listener) || topic.listeners.size > 0) return;
        this.topics.delete(name);
        this.transport?.unlisten(name);
      },
    };
  }

  /** Hands a message to this node's listeners. */
  receive(topic: string, message: unknown): void {
    for (const listener of this.topics.get(topic)?.listeners ?? []) this.shielded(() => listener.onMessage(message));
  }

  /** Tells this node's listeners that messages may have been lost. */
  gap(): void {
    const listeners = [...this.topics.values()].flatMap((topic) => [...topic.listeners]);
    for (const listener of listeners) this.shielded(() => listener.onGap?.());
  }

  /** One listener's fault must reach neither the publisher nor the other listeners. */
  private shielded(call: () => void): void {
    try {
      call();
    } catch (err) {
      this.log.error({ err }, "a bus listener failed");
    }
  }
}
