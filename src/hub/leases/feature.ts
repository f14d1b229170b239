import { z } from "zod";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { lineSchema } from "../http/json-input.js";
import { type Feature, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { announceAgent } from "../records/agents.js";
import { beginLease, endLease, renewLease, revokeAgent } from "./leases.js";
import { verifyProof } from "./proofs.js";
import { Reaper } from "./reaper.js";

const MAX_NAMES = 256;

/** Registration, heartbeats, and the three ways in which a lease ends without a successor. */
export function leasesFeature(core: Core, access: Access, ledgers: Ledgers): Feature {
  const { store, log } = core;
  const line = lineSchema(core.limits.nameLength);
  const names = z.array(line).max(MAX_NAMES);
  const decimal = z.string().regex(/^\d+$/, "must be a decimal string");
  const reaper = new Reaper(core, access, ledgers);
  return {
    close: () => reaper.stop(),
    routes: [
      route({
        method: "POST",
        path: RUNTIME_PATHS.registrations,
        summary: "Take the agent's lease, fencing whoever held it",
        auth: access.signed,
        body: z.object({
          registrationId: line,
          handlerIdentity: line,
          contractRevision: line,
          runtimeRpcProtocolVersion: z.literal(1),
          runtimeMethods: names,
          capabilities: names,
          manifestDigest: z.string(),
          journalStoreId: z.string(),
          journalGeneration: decimal,
          resume: z.boolean().optional(),
        }),
        async handle({ caller, body, bodyText }) {
          verifyProof(caller, "runtime.register", bodyText, store.now());
          const answer = await ledgers.run("alone", caller.id, (state) => beginLease(state, body));
          log.info({ agentId: caller.id }, "an agent registered");
          await announceAgent(core, caller.id);
          return answer;
        },
      }),
      route({
        method: "POST",
        path: "/api/v1/runtime/registrations/:registrationId/heartbeat",
        summary: "Renew a lease",
        auth: access.signed,
        body: z.object({ leaseId: line, handlerIdentity: line, runtimeEpoch: decimal }),
        async handle({ caller, params, body, bodyText }) {
          verifyProof(caller, "runtime.heartbeat", bodyText, store.now());
          return ledgers.run("write", caller.id, (state) => renewLease(state, params.registrationId, body));
        },
      }),
      route({
        method: "POST",
        path: RUNTIME_PATHS.release,
        summary: "End the caller's lease",
        auth: access.lease,
        async handle({ caller }) {
          await ledgers.run("alone", caller, endLease);
          await announceAgent(core, caller.agentId);
        },
      }),
      route({
        method: "DELETE",
        path: "/api/v1/agents/:agentId",
        summary: "Revoke an agent: its key stops working, its sockets close and its replies end",
        auth: access.owner,
        async handle({ params: { agentId } }) {
          await ledgers.run("alone", agentId, revokeAgent);
          log.info({ agentId }, "an agent was revoked");
          await announceAgent(core, agentId);
        },
      }),
    ],
  };
}
