import { isTransientStatus } from "../protocol/errors.js";

/** A request that the hub refused, or that got no answer. */
export class HubError extends Error {
  override readonly name = "HubError";
  /** The hub's stable error code; or `unreachable`, `timeout` or `bad_answer` when no hub has answered. */
  readonly code: string;
  /** The HTTP status, if there was an answer. */
  readonly status?: number;
  readonly metadata?: Record<string, string>;
  /** How long the hub asked its caller to wait. */
  readonly retryAfterMs?: number;

  constructor(
    message: string,
    facts: Pick<HubError, "code" | "status" | "metadata" | "retryAfterMs"> & { cause?: unknown },
  ) {
    super(message, "cause" in facts ? { cause: facts.cause } : undefined);
    this.code = facts.code;
    this.status = facts.status;
    this.metadata = facts.metadata;
    this.retryAfterMs = facts.retryAfterMs;
  }
}

/** Whether the hub has said no in a way that trying again will not change. */
export function isFinalRefusal(error: unknown): error is HubError & { status: number } {
  // Whatever answers in a hub's place, such as a tunnel that is down, settles nothing.
  if (!(error instanceof HubError) || error.code === "bad_answer") return false;
  return error.status !== undefined && !isTransientStatus(error.status);
}
