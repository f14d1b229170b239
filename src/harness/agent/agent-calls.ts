import { retrying } from "../../net/retry.js";
import type { Endpoint } from "../http/endpoint.js";
import { bearer, requireLease } from "../lease/authority.js";
import type { HeldLease } from "../lease/hold-lease.js";

/** Sends a request that is safe to repeat, until the hub has answered or the agent has no lease. */
export type AgentCall = (method: string, path: string, body: object, signal?: AbortSignal) => Promise<unknown>;

/** Requests that belong to no reply, and so go out under whichever lease the agent holds at the time. */
export function agentCalls(endpoint: Endpoint, authority: HeldLease): AgentCall {
  return (method, path, body, signal) => {
    const once = (): Promise<unknown> => {
      const headers = bearer(requireLease(authority.currentLease()));
      return endpoint.json({ method, path, headers, body: JSON.stringify(body), signal });
    };
    return retrying(once, { signal });
  };
}
