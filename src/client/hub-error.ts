import { isTransient, RequestError, type RequestFailure } from "../net/request-error.js";

/** A request that the hub refused, or that got no answer. */
export class HubError extends RequestError {
  override readonly name = "HubError";
  declare readonly code: string;

  constructor(message: string, failure: RequestFailure & { code: string }) {
    super(message, failure);
  }
}

/** Whether the hub has said no in a way that trying again will not change. */
export const isFinalRefusal = (error: unknown): error is HubError & { status: number } =>
  error instanceof HubError && error.status !== undefined && !isTransient(error);
