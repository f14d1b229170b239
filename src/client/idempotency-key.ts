/** An `idempotencyKey` that nobody can guess. Not `randomUUID`, which a page served over plain HTTP does not have. */
export function newIdempotencyKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
