// How a relay socket starts and ends.

import { isTransientStatus, type Refusal } from "./errors.js";
import { MESSAGE_TOO_BIG } from "./socket-close.js";

/** Codes after which a peer should connect again. */
export const CANVAS_CLOSE = { tryAgain: 1013, tokenExpired: 4001, tooSlow: 4008 } as const;

/** How often the hub speaks on a viewer's socket, whatever else it does. */
export const CANVAS_HEARTBEAT_MS = 2500;

/** 4000 plus the HTTP status for a lasting refusal, which y-websocket takes as final. */
export function canvasCloseCode({ status }: Refusal): number {
  return isTransientStatus(status) ? CANVAS_CLOSE.tryAgain : 4000 + status;
}

/** Whether connecting again with the same credential and the same document would end the same way. */
export const isFinalCanvasClose = (code: number): boolean => code === MESSAGE_TOO_BIG || (code >= 4400 && code < 4500);

/** What a stock y-websocket client needs: `new WebsocketProvider(url, room, doc, { params: { token } })`. */
export interface CanvasSession {
  url: string;
  room: string;
  token: string;
  /** No later than the bearer that asked for the session. */
  expiresAt: string;
}
