import { z } from "zod";
import { CAPABILITIES, RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { lineSchema } from "../http/json-input.js";
import { type Feature, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { announceAgent } from "../records/agents.js";
import { beginLease, drainLease, releaseLease, renewLease, returnLease, revokeAgent } from "./leases.js";
import { verifyProof } from "./proofs.js";
import { Reaper } from "./reaper.js";
import { noteLostEpoch, recoverAgents } from "./restore.js";

const MAX_NAMES = 256;
const MAX_AWAY_SECONDS = 30 * 24 * 3600;

/** A prompt can go back into the queue, or to another process, only if the hub knows that it has not started. */
function ackingIsPromised({ capabilities, awaySeconds }: { capabilities: string[]; awaySeconds?: number }): boolean {
  const needsIt =
    awaySeconds || [CAPABILITIES.replicas, CAPABILITIES.resumeReplies].some((name) => capabilities.includes(name));
  return !needsIt || capabilities.includes(CAPABILITIES.ackBeforeStart);
}

/** Registration, heartbeats, draining, and the three ways in which a lease ends without a successor. */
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
        summary: "Begin a lease, fencing the agent's other processes unless they drain or are replicas like this one",
        auth: access.signed,
        body: z
          .object({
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
            awaySeconds: z.number().min(0).max(MAX_AWAY_SECONDS).optional(),
            concurrency: z.int().positive().optional(),
          })
          .refine(ackingIsPromised, `awaySeconds, replicas and resume-replies need ${CAPABILITIES.ackBeforeStart}`),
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
          const { answer, wasAway, isRestored } = await ledgers.run("write", caller.id, (state) => ({
            isRestored: noteLostEpoch(state, Number(body.runtimeEpoch)),
            ...renewLease(state, { ...body, ...params }),
          }));
          if (isRestored) await recoverAgents(core, ledgers);
          if (wasAway) {
            await ledgers.run("alone", wasAway, returnLease);
            log.info({ agentId: caller.id, epoch: wasAway.epoch }, "an agent's process is back");
            await announceAgent(core, caller.id);
          }
          return answer;
        },
      }),
      route({
        method: "POST",
        path: RUNTIME_PATHS.drain,
        summary: "Keep the caller's replies, and give new prompts to other processes",
        auth: access.lease,
        body: z.object({
          graceMs: z
            .int()
            .min(0)
            .max(1000 * MAX_AWAY_SECONDS)
            .default(0),
        }),
        async handle({ caller, body }) {
          await ledgers.run("alone", caller, (state) => drainLease(state, body.graceMs));
          await announceAgent(core, caller.agentId);
        },
      }),
      route({
        method: "POST",
        path: RUNTIME_PATHS.release,
        summary: "End the caller's lease",
        auth: access.lease,
        async handle({ caller }) {
          await ledgers.run("alone", caller, releaseLease);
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
