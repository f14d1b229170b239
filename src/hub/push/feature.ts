import { ECDH } from "node:crypto";
import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { type Feature, route } from "../http/route.js";
import { sha256 } from "../ids.js";
import { runJobs } from "../jobs/runner.js";
import { query } from "../storage/query.js";
import { commitOr } from "../storage/store.js";
import type { PushSubscriptionRow } from "../storage/tables.js";
import { checkEndpoint } from "./endpoints.js";
import { pushKeys } from "./keys.js";
import { sendPush } from "./pushes.js";

const ENDPOINT_LENGTH = 4096;

const removeOfDevice = query((db, p: { deviceId: string }) =>
  db.deleteFrom("pushSubscriptions").where("deviceId", "=", p.deviceId),
);

// A browser that signs in again keeps its endpoint.
const upsert = query((db, { id, ...changing }: PushSubscriptionRow) =>
  db
    .insertInto("pushSubscriptions")
    .values({ id, ...changing })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(changing)),
);

function isPublicKey(key: string): boolean {
  try {
    return ECDH.convertKey(key, "prime256v1", "base64url", "base64url") === key.replace(/=+$/, "");
  } catch {
    return false;
  }
}

const subscriptionSchema = z.object({
  endpoint: z.string().max(ENDPOINT_LENGTH),
  keys: z.object({
    p256dh: z.string().refine(isPublicKey, "must be a P-256 public key in base64url"),
    auth: z.string().regex(/^[\w-]{22}(==)?$/, "must be 16 bytes in base64url"),
  }),
});

/** Web Push to the browsers that are signed in. Each has at most one subscription, which ends with its sign-in. */
export function pushFeature(core: Core, { device: auth }: Access, addedHosts: string[]): Feature {
  const { store } = core;
  return {
    close: runJobs(core, "push", (job) => sendPush(core, addedHosts, job)),
    routes: [
      route({
        method: "GET",
        path: "/api/v1/session/push",
        summary: "Get the key with which a browser subscribes to this hub's pushes",
        auth,
        answer: z.object({ publicKey: z.string() }),
        handle: async () => ({ publicKey: (await pushKeys(store)).publicKey }),
      }),
      route({
        method: "PUT",
        path: "/api/v1/session/push",
        summary: "Set this device's push subscription, as the browser's toJSON() gives it",
        auth,
        body: subscriptionSchema,
        async handle({ caller: { root: deviceId }, body }) {
          const endpoint = checkEndpoint(body.endpoint, addedHosts);
          if (endpoint instanceof Refusal) throw endpoint;
          const row = { id: sha256(endpoint), deviceId, endpoint, ...body.keys };
          const signedOut = (): Refusal => new Refusal("unauthenticated", "the sign-in has just been ended");
          await commitOr(store, [removeOfDevice({ deviceId }), upsert(row)], signedOut);
        },
      }),
      route({
        method: "DELETE",
        path: "/api/v1/session/push",
        summary: "Stop pushing to this device",
        auth,
        handle: ({ caller }) => store.commit([removeOfDevice({ deviceId: caller.root })]),
      }),
    ],
  };
}
