// The part of the Centrifuge JSON protocol that the hub speaks. A frame holds one JSON value a line.

import { z } from "zod";
import { parseJson, validate } from "../http/json-input.js";
import type { Detail, EventFormat } from "./viewer-group.js";

/** Errors that answer one command. */
export const COMMAND_ERRORS = {
  internal: { code: 100, message: "internal server error", temporary: true },
  permissionDenied: { code: 103, message: "permission denied" },
  methodNotFound: { code: 104, message: "method not found" },
  alreadySubscribed: { code: 105, message: "already subscribed" },
  limitExceeded: { code: 106, message: "limit exceeded" },
  /** Makes a client with `getToken` fetch a new one. */
  tokenExpired: { code: 109, message: "token expired" },
  tooManyRequests: { code: 111, message: "too many requests", temporary: true },
} as const;

const channelCommand = z.object({ channel: z.string().refine((name) => !name.includes("\0")) }).optional();

const commandSchema = z.object({
  /** Absent in a pong. */
  id: z.int().positive().optional(),
  connect: z.object({ token: z.string().default(""), data: z.unknown().optional() }).optional(),
  /** Asks for an empty answer. Without an id, it only says that the client is still reading. */
  ping: z.object({}).optional(),
  refresh: z.object({}).optional(),
  subscribe: channelCommand,
  unsubscribe: channelCommand,
});

export type Command = z.infer<typeof commandSchema>;

/** The commands in a frame. Throws a `Refusal` for anything else. */
export function parseCommands(frame: string, maxDepth: number): Command[] {
  const lines = frame.split("\n").filter((line) => line.trim() !== "");
  return lines.map((line) => validate(commandSchema, parseJson(line, maxDepth, "a command"), "a command"));
}

/** Turns events into one message of publications on a channel. */
export function channelFormat(channel: string, detail: Detail): EventFormat {
  const head = `{"push":{"channel":${JSON.stringify(channel)},"pub":{"data":`;
  return {
    detail,
    name: channel,
    encode: (events) => Buffer.from(events.map(({ json }) => `${head}${json}}}}`).join("\n")),
  };
}
