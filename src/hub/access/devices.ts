// The browsers that are signed in. A device is the credential that its sign-in link was traded for.

import { z } from "zod";
import type { Device } from "../../protocol/app-api.js";
import { Refusal } from "../../protocol/errors.js";
import type { Core } from "../core.js";
import type { Incoming } from "../http/incoming.js";
import { type Auth, type Route, route } from "../http/route.js";
import { isoTime } from "../ids.js";
import { evenWhenFull, mustChange, type Query, query } from "../storage/query.js";
import { commitOr } from "../storage/store.js";
import type { CredentialRow } from "../storage/tables.js";
import type { CredentialKind, Validity } from "./credentials.js";
import { CREDENTIAL_REVOKED } from "./socket-guard.js";

/** Null until a device that signed in under format 1 is used again. */
type DeviceClaims = { userAgent?: string; lastUsedAt: number } | null;

export const OWNER_CREDENTIAL: CredentialKind<DeviceClaims> = { name: "sign-in", evenWhenFull: true };

const USER_AGENT_LENGTH = 512;

export const deviceClaims = (incoming: Incoming, now: number): DeviceClaims => ({
  userAgent: incoming.header("user-agent")?.slice(0, USER_AGENT_LENGTH),
  lastUsedAt: now,
});

const setClaims = query((db, p: { id: string; claims: string }) =>
  db.updateTable("credentials").set({ claims: p.claims }).where("id", "=", p.id),
);

export const noteUse = ({ root }: Validity, claims: DeviceClaims): Query =>
  evenWhenFull(setClaims({ id: root, claims: JSON.stringify(claims) }));

const allDevices = query((db, _: object) =>
  db
    .selectFrom("credentials")
    .selectAll()
    .where("expiresAt", "is", null)
    .where("kind", "=", OWNER_CREDENTIAL.name)
    .whereRef("id", "=", "root")
    .orderBy("createdAt"),
);

const removeDevice = query((db, p: { id: string }) =>
  db.deleteFrom("credentials").where("id", "=", p.id).where("kind", "=", OWNER_CREDENTIAL.name),
);

const deviceSchema: z.ZodType<Device> = z.object({
  id: z.string(),
  userAgent: z.string().optional(),
  createdAt: z.iso.datetime(),
  lastUsedAt: z.iso.datetime(),
  current: z.boolean(),
});

function deviceView({ id, claims, createdAt }: CredentialRow, caller: Validity): Device {
  const { userAgent, lastUsedAt = createdAt } = (JSON.parse(claims) as DeviceClaims) ?? {};
  return { id, userAgent, createdAt: isoTime(createdAt), lastUsedAt: isoTime(lastUsedAt), current: id === caller.root };
}

export function deviceRoutes({ store, bus }: Core, auth: Auth<Validity>): Route[] {
  return [
    route({
      method: "GET",
      path: "/api/v1/devices",
      summary: "List the browsers that are signed in",
      auth,
      answer: z.object({ devices: z.array(deviceSchema) }),
      handle: async ({ caller }) => ({
        devices: (await store.read(allDevices({}))).map((row) => deviceView(row, caller)),
      }),
    }),
    route({
      method: "DELETE",
      path: "/api/v1/devices/:deviceId",
      summary: "Sign a browser out, which ends its tokens, sockets and notifications",
      auth,
      async handle({ params: { deviceId: id } }) {
        const missing = (): Refusal => new Refusal("not_found", `there is no device ${JSON.stringify(id)}`);
        await commitOr(store, [evenWhenFull(mustChange(removeDevice({ id })))], missing);
        bus.publish(CREDENTIAL_REVOKED, null);
      },
    }),
  ];
}
