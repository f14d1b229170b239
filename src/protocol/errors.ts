/** Every stable error code, with its HTTP status. */
export const ERROR_STATUS = {
  invalid_json: 400,
  invalid_request: 400,
  invalid_text: 400,
  too_deep: 400,
  unauthenticated: 401,
  bad_signature: 401,
  stale_timestamp: 401,
  nonce_reused: 401,
  not_enrolled: 401,
  agent_revoked: 401,
  lease_fenced: 401,
  lease_expired: 401,
  forbidden: 403,
  bad_host: 403,
  bad_origin: 403,
  not_found: 404,
  already_exists: 409,
  offset_mismatch: 409,
  idempotency_conflict: 409,
  reply_ended: 409,
  not_writer: 409,
  history_clear_in_progress: 409,
  approval_closed: 409,
  not_steerable: 409,
  already_steered: 409,
  superseded: 409,
  terminal_unavailable: 409,
  not_offered: 409,
  agent_offline: 409,
  conversation_busy: 409,
  too_large: 413,
  reply_too_large: 413,
  quota_exceeded: 413,
  agent_failed: 424,
  agent_timeout: 424,
  rate_limited: 429,
  queue_full: 429,
  internal: 500,
  busy: 503,
  memory_full: 503,
  store_unavailable: 503,
  store_full: 507,
} as const;

/** A stable name for the cause of a refusal. */
export type ErrorCode = keyof typeof ERROR_STATUS;

/** The `error` member of every answer that is not a success. */
export interface ErrorDetail {
  code: string;
  message: string;
  metadata?: Record<string, string>;
}

/** A request that a rule turns down. Nothing has changed, and the message is safe to show to its sender. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly metadata?: Record<string, string>,
  ) {
    super(message);
  }

  get status(): number {
    return ERROR_STATUS[this.code];
  }

  toJSON(): ErrorDetail {
    return { code: this.code, message: this.message, metadata: this.metadata };
  }
}

/** Whether the same request may succeed later. */
export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501);
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Anything that was thrown, as an `Error`. */
export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown), { cause: thrown });
}
