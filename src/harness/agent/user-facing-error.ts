/**
 * Throw it from a handler to tell the conversation why its reply failed. People see the `message`, and only `onError`
 * gets the `cause`. Any other error shows as "The agent failed.", since its text may hold keys or other people's data.
 */
export class UserFacingError extends Error {
  override readonly name = "UserFacingError";
}

/** What people may be told of anything that was thrown. */
export const userFacingMessage = (thrown: unknown): string =>
  thrown instanceof UserFacingError ? thrown.message : "The agent failed.";
