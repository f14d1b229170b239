import type { Logger } from "pino";
import { Refusal } from "../../protocol/errors.js";

/** Whatever was thrown, as something that is safe to tell the caller. */
export function asRefusal(error: unknown, log: Logger, requestId?: string): Refusal {
  if (error instanceof Refusal) return error;
  log.error({ err: error, requestId }, "a request failed");
  return new Refusal("internal", "the hub failed; its log has the cause");
}
