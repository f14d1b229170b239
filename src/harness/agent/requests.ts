// Answers what the hub asks of this agent.

import type { AgentAnswer, AgentRequest, AgentRequestName, AgentRequests } from "../../protocol/agent-requests.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { Workspace } from "../../protocol/workspaces.js";
import { hasCode } from "../http/errors.js";
import type { AgentCall } from "./agent-calls.js";
import { UserFacingError, userFacingMessage } from "./user-facing-error.js";

/** The bounds of one request. `signal` aborts when the hub has stopped waiting. */
interface RequestBounds {
  signal: AbortSignal;
  maxBytes: number;
  /** For a host: the workspace that the request is about. */
  workspace?: Workspace;
}

/** A function for each request that an agent answers. */
export type RequestHandlers = {
  [Name in AgentRequestName]?: (
    input: AgentRequests[Name]["input"],
    bounds: RequestBounds,
  ) => Promise<AgentRequests[Name]["result"]>;
};

/** Gives the function that takes each `agent/request`. */
export function answering(
  handlers: RequestHandlers,
  call: AgentCall,
  report: (error: unknown) => void,
): (request: AgentRequest) => void {
  /** A delivery comes again if its ack is late. */
  const seen = new Set<string>();

  async function answerTo(
    { name, input, maxBytes, workspace }: AgentRequest,
    signal: AbortSignal,
  ): Promise<AgentAnswer> {
    try {
      const handler = handlers[name];
      if (!handler) throw new UserFacingError("This process of the agent cannot do that.");
      const answer = { result: await handler(input as never, { signal, maxBytes, workspace }) };
      if (Buffer.byteLength(JSON.stringify(answer)) <= maxBytes) return answer;
      throw new UserFacingError(`The agent's answer is larger than the ${maxBytes} bytes that the hub takes.`);
    } catch (error) {
      if (!signal.aborted) report(error);
      return { error: userFacingMessage(error).toWellFormed() };
    }
  }

  return (request) => {
    const { requestId, timeoutMs } = request;
    if (seen.has(requestId)) return;
    seen.add(requestId);
    const deadline = new AbortController();
    const { signal } = deadline;
    setTimeout(() => {
      seen.delete(requestId);
      deadline.abort(new DOMException("the hub has stopped waiting for the answer", "TimeoutError"));
    }, timeoutMs).unref();
    const send = (answer: AgentAnswer): Promise<unknown> =>
      call("PUT", RUNTIME_PATHS.answer(requestId), answer, signal);
    answerTo(request, signal)
      .then(send)
      .catch((error: unknown) => {
        if (!hasCode(error, "too_large", "too_deep")) throw error;
        // Or whoever has asked would wait out the deadline, and never learn why.
        return send({ error: `The hub did not take the agent's answer: ${error.message}` });
      })
      .catch((error: unknown) => signal.aborted || report(error));
  };
}
