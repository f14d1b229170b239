import { z } from "zod";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import { type Route, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { ackDeliveries, renewDeliveries } from "./deliveries.js";
import type { LongPolls } from "./long-poll.js";

const MAX_COUNT = 1000;
const MAX_BLOCK_MS = 60_000;

const schemaVersion = z.literal(1);
const named = z.object({ schemaVersion, deliveryIds: z.array(z.string()) });
const atMost = (max: number) => (value: number) => Math.min(value, max);

export function deliveryRoutes({ lease: auth }: Access, ledgers: Ledgers, polls: LongPolls): Route[] {
  return [
    route({
      method: "POST",
      path: RUNTIME_PATHS.readDeliveries,
      summary: "Read deliveries, waiting for some if there are none",
      auth,
      body: z.object({
        schemaVersion,
        maxCount: z.int().positive().default(1).transform(atMost(MAX_COUNT)),
        blockMs: z.int().nonnegative().default(0).transform(atMost(MAX_BLOCK_MS)),
        methods: z.array(z.string()).optional(),
        queueVersion: z.int().optional(),
      }),
      handle: async ({ caller, body, response }) => ({
        status: "deliveries",
        ...(await polls.read(caller, body, response)),
      }),
    }),
    route({
      method: "POST",
      path: RUNTIME_PATHS.renewDeliveries,
      summary: "Say that deliveries are still being worked on",
      auth,
      body: named,
      handle: async ({ caller, body }) => ({
        status: "renewed",
        ...(await ledgers.run("write", caller, (state) => renewDeliveries(state, body.deliveryIds))),
      }),
    }),
    route({
      method: "POST",
      path: RUNTIME_PATHS.ackDeliveries,
      summary: "Acknowledge deliveries",
      auth,
      body: named,
      async handle({ caller, body: { deliveryIds } }) {
        const acked = await ledgers.run("write", caller, (state) => ackDeliveries(state, deliveryIds));
        return { status: "acknowledged", deliveryIds, ...acked };
      },
    }),
  ];
}
