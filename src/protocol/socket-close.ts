/** Why a connected socket ended. A broken connection has code 1006. */
export interface SocketClose {
  code: number;
  reason: string;
}

/** The close code of a socket that ended without a close frame. */
export const ABNORMAL_CLOSURE = 1006;

/** A close, as the end of an error's message. */
export const describeClose = ({ code, reason }: SocketClose): string => `${reason || "no reason given"} (${code})`;

/** The close code for a frame over the size limit. */
export const MESSAGE_TOO_BIG = 1009;
