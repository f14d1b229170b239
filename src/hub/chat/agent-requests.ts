// Asks an agent something and waits for its answer. The request is a delivery, so exactly one of the agent's
// processes gets it. The answer may reach any node, and travels over the bus to the one that waits.

import type { ServerResponse } from "node:http";
import { z } from "zod";
import { within } from "../../net/waiting.js";
import type { AgentAnswer, AgentRequest, AgentRequestName, AgentRequests } from "../../protocol/agent-requests.js";
import { messageOf, Refusal } from "../../protocol/errors.js";
import { isHost, type Workspace } from "../../protocol/workspaces.js";
import type { Access } from "../access/access.js";
import type { Topic } from "../bus/bus.js";
import type { Core } from "../core.js";
import { textSchema, validate } from "../http/json-input.js";
import { type Route, route } from "../http/route.js";
import { newId } from "../ids.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { agentView } from "../records/agents.js";
import type { DeliveryRow } from "../storage/tables.js";
import { enqueue, requireRoom } from "./queue.js";
import { workspaceIn } from "./workspaces.js";

const ERROR_LENGTH = 2000;
/** A host gets this many times as long if it may first have to check out a worktree and start a coding agent. */
const STARTING_FACTOR = 6;

/** It names the agent, so that no other can answer. */
const answers = (agentId: string, requestId: string): Topic<AgentAnswer> => ({
  name: `answer:${agentId}:${requestId}`,
});

/** Whether it is a request for which nobody waits any more, as after a restart of the hub. */
export const isOverdue = ({ method, params }: DeliveryRow, now: number): boolean =>
  method === "agent/request" && JSON.parse(params).dueAt <= now;

/** Who asks which agent. The request is given up when `response` closes. */
export interface Asking {
  agentId: string;
  userId: string;
  response: ServerResponse;
  /** For a host. Default: that of the conversation which the request's input names as `conversationId`. */
  workspace?: Workspace;
}

export class AgentAsker {
  /** How many requests each person has open with each agent on this node. */
  private readonly open = new Map<string, number>();
  private readonly enders = new Set<() => void>();

  constructor(
    private readonly core: Core,
    private readonly ledgers: Ledgers,
  ) {}

  /** Refuses if the agent does not name the request, is offline, fails, is late, or answers what does not fit `schema`. */
  async ask<Name extends AgentRequestName>(
    asking: Asking,
    name: Name,
    input: AgentRequests[Name]["input"],
    schema: z.ZodType<AgentRequests[Name]["result"]>,
  ): Promise<AgentRequests[Name]["result"]> {
    const key = `${asking.agentId} ${asking.userId}`;
    const open = this.open.get(key) ?? 0;
    if (open >= this.core.limits.agentRequestsPerUser) {
      throw new Refusal("queue_full", `${open} of your requests are waiting for this agent; wait for them`);
    }
    this.open.set(key, open + 1);
    const answer = await this.exchange(asking, name, input).finally(() => {
      const left = (this.open.get(key) as number) - 1;
      if (left > 0) this.open.set(key, left);
      else this.open.delete(key);
    });
    if ("error" in answer) throw new Refusal("agent_failed", answer.error.slice(0, ERROR_LENGTH).toWellFormed());
    try {
      return validate(schema, answer.result, "the result");
    } catch (error) {
      throw new Refusal("agent_failed", `the agent's answer to ${name} is not valid: ${messageOf(error)}`);
    }
  }

  answerRoute({ lease: auth }: Access): Route {
    return route({
      method: "PUT",
      path: "/api/v1/runtime/answers/:requestId",
      summary: "Answer a request of the hub",
      auth,
      maxBytes: "agentAnswerBytes",
      body: z.union([z.object({ error: textSchema }), z.object({ result: z.unknown() })]),
      handle: async ({ caller, params, body }) => {
        await this.ledgers.run("read", caller, () => {});
        this.core.bus.publish(answers(caller.agentId, params.requestId), body);
      },
    });
  }

  close(): void {
    for (const end of this.enders) end();
  }

  private async exchange(asking: Asking, name: AgentRequestName, input: object): Promise<AgentAnswer> {
    const { agentId, response, workspace } = asking;
    const startsAgent = ["host/offer", "host/start"].includes(name) || (workspace && name.startsWith("sessions/"));
    const timeoutMs = this.core.limits.agentRequestMs * (startsAgent ? STARTING_FACTOR : 1);
    const requestId = newId("op");
    let settle: (answer: AgentAnswer | Refusal) => void = () => {};
    const settled = new Promise<AgentAnswer | Refusal>((resolve) => {
      settle = resolve;
    });
    const end = (): void => settle(new Refusal("busy", "the hub has stopped waiting for the agent; try again"));
    const subscription = this.core.bus.subscribe(answers(agentId, requestId), settle);
    response.once("close", end);
    this.enders.add(end);
    try {
      await subscription.ready;
      await this.ledgers.run("write", agentId, (state) =>
        queueRequest(state, { requestId, name, input, workspace, timeoutMs }),
      );
      const outcome = await within(settled, timeoutMs);
      if (outcome && !(outcome instanceof Refusal)) return outcome;
      await this.ledgers.run("write", agentId, (state) => withdrawRequest(state, requestId));
      throw outcome ?? new Refusal("agent_timeout", `the agent did not answer within ${timeoutMs / 1000} s`);
    } finally {
      subscription.close();
      response.off("close", end);
      this.enders.delete(end);
    }
  }
}

async function queueRequest(state: AgentState, request: Omit<AgentRequest, "maxBytes">): Promise<void> {
  const { requestId, name, timeoutMs } = request;
  const agent = agentView(state.agent);
  if (!agent.capabilities.includes(name)) throw new Refusal("not_offered", `${agent.name} does not offer ${name}`);
  if (!agent.online) throw new Refusal("agent_offline", `${agent.name} is offline; try again when it is back`);
  await requireRoom(state);
  const { conversationId } = Object(request.input);
  const workspace =
    conversationId && isHost(agent) ? workspaceIn(await state.conversation(conversationId)) : request.workspace;
  const params = { ...request, workspace, maxBytes: state.core.limits.agentAnswerBytes, dueAt: state.now + timeoutMs };
  await enqueue(state, "agent/request", "", { id: requestId, params });
}

async function withdrawRequest(state: AgentState, requestId: string): Promise<void> {
  const queue = await state.deliveries();
  const request = queue.get(requestId);
  if (request) queue.remove(request);
}
