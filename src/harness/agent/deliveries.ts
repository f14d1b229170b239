// The requests of an agent's queue.

import { pause } from "../../net/pause.js";
import { fieldsOf } from "../../net/request-error.js";
import { retryDelayMs, retrying } from "../../net/retry.js";
import { type Delivery, type DeliveryMethod, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { incomplete } from "../http/errors.js";
import type { LeaseCalls } from "./lease-calls.js";

/** Below the idle timeout of common proxies. */
const BLOCK_MS = 20_000;
/** The read that brings Stop is always open, so its answers are what shows that the connections still work. */
const CONTROL_BLOCK_MS = 4000;
export const MAX_COUNT = 1000;

export interface Poll {
  /** Default: every method that the agent has listed. */
  methods?: DeliveryMethod[];
  signal: AbortSignal;
  /** Resolves, once there is room, with how many deliveries to ask for. */
  room(): number | Promise<number>;
  take(deliveries: Delivery[]): Promise<void>;
  /** Hears each failure, and how many there have been in a row. */
  onError(error: unknown, failures: number): void;
}

/** Reads deliveries until `signal` aborts. It never rejects. */
export async function pollDeliveries(calls: LeaseCalls, { methods, signal, room, take, onError }: Poll): Promise<void> {
  const blockMs = methods?.includes("session/cancel") ? CONTROL_BLOCK_MS : BLOCK_MS;
  let failures = 0;
  while (!signal.aborted) {
    try {
      const maxCount = Math.min(await room(), MAX_COUNT);
      const read = { schemaVersion: 1, maxCount, blockMs, methods, queueVersion: calls.queueVersion };
      const answer = await calls.once("POST", RUNTIME_PATHS.readDeliveries, read, signal, blockMs);
      const { deliveries, queueVersion } = fieldsOf(answer);
      if (!Array.isArray(deliveries)) throw incomplete("the answer to a read", "deliveries");
      if (typeof queueVersion === "number") calls.queueVersion = Math.max(calls.queueVersion ?? 0, queueVersion);
      await take(deliveries);
      failures = 0;
    } catch (error) {
      if (signal.aborted) return;
      onError(error, ++failures);
      await pause(retryDelayMs(failures, error), signal);
    }
  }
}

interface Acked {
  /** By delivery, the JSON text of each reply's row that the hub has sent along. */
  rows: Record<string, unknown>;
  /** The prompts that are no longer this process's to start. */
  withheld: unknown[];
  /** The prompts that another process has started, which it may have done since this one read them. */
  resumed: unknown[];
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export async function ackDeliveries(calls: LeaseCalls, deliveryIds: string[]): Promise<Acked> {
  if (deliveryIds.length === 0) return { rows: {}, withheld: [], resumed: [] };
  // It never gives up: an ack may have been stored, and then nobody else would end its reply.
  const ack = (): Promise<unknown> =>
    calls.once("POST", RUNTIME_PATHS.ackDeliveries, { schemaVersion: 1, deliveryIds });
  const { replies, withheld, resumed } = fieldsOf(await retrying(ack, { signal: calls.signal }));
  return { rows: fieldsOf(replies), withheld: listOf(withheld), resumed: listOf(resumed) };
}

/** If it fails the deliveries come again, which does no harm. */
export function renewDeliveries(calls: LeaseCalls, deliveryIds: string[]): void {
  if (deliveryIds.length === 0) return;
  calls.once("POST", RUNTIME_PATHS.renewDeliveries, { schemaVersion: 1, deliveryIds }).catch(() => {});
}
