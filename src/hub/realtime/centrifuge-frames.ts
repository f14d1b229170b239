// The part of the Centrifuge JSON protocol that the hub speaks. A frame holds one JSON value a line.

import * as ws from "ws";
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
  connect: z.object({ token: z.string().default("") }).optional(),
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

// ws exports its framer, which lets one frame serve every viewer; its type declarations leave it out.
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: object): Buffer[] } };
const TEXT_FRAME = { fin: true, opcode: 1, mask: false, readOnly: false, rsv1: false };

/** Turns events into one whole WebSocket frame of publications on a channel. */
export function channelFormat(channel: string, detail: Detail): EventFormat {
  const head = `{"push":{"channel":${JSON.stringify(channel)},"pub":{"data":`;
  return {
    detail,
    name: channel,
    encode(events) {
      let text = "";
      for (const { json } of events) text += `${text && "\n"}${head}${json}}}}`;
      return Buffer.concat(Sender.frame(Buffer.from(text), TEXT_FRAME));
    },
  };
}
