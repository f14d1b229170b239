// What an agent adds to be a host: it answers the hub's questions about its machine, and hears of archived conversations.

import type { AgentRequestName } from "../../protocol/agent-requests.js";
import type { DeliveryParams } from "../../protocol/runtime-api.js";
import type { Workspace } from "../../protocol/workspaces.js";
import type { RequestHandlers } from "./requests.js";

/** The part of `serveAgent` on which `waggle host` stands. Apps see such an agent as a machine. */
export interface HostHandlers {
  requests: Pick<RequestHandlers, Extract<AgentRequestName, `host/${string}`>>;
  /** It is called again after a crash, unless it had returned. */
  onArchive(archived: DeliveryParams["session/archive"]): Promise<void>;
  /** The commit to compare a workspace with, in place of the hub's. It changes when a worktree begins anew. */
  baseOf(workspace: Workspace): string | undefined;
}
