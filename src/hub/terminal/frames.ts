// Checks the JSON frames that agents and viewers send.

import { z } from "zod";
import type { Limits } from "../../protocol/limits.js";
import { TERMINAL_MAX_CELLS, type TerminalSize } from "../../protocol/terminal.js";
import { decodeText, parseJson, validate } from "../http/json-input.js";

const MAX_DEPTH = 8;
/** No emulator is narrower. */
const MIN_COLS = 2;

export const authSchema = z.object({
  type: z.literal("agent_auth"),
  service: z.literal("terminal"),
  public_key: z.string(),
  timestamp: z.number(),
  nonce: z.string().min(1),
  signature: z.string(),
  runtimeLeaseCredential: z.string(),
  handlerIdentity: z.string(),
  runtimeEpoch: z.string(),
  leaseId: z.string(),
  features: z.array(z.string()).optional(),
  conversationId: z
    .string()
    .regex(/^\w{1,100}$/)
    .optional(),
});

export const resizeSchema = z.object({ type: z.literal("resize"), cols: z.int().min(1), rows: z.int().min(1) });

export const requestSchema = z.discriminatedUnion("type", [
  resizeSchema,
  z.object({ type: z.literal("ack"), bytes: z.int().min(0) }),
  z.object({ type: z.enum(["take", "release", "refresh"]) }),
]);

/** The value of a JSON frame. Throws a `Refusal` that says what is wrong with it. */
export function parseFrame<Value>(schema: z.ZodType<Value>, frame: Buffer): Value {
  return validate(schema, parseJson(decodeText(frame), MAX_DEPTH, "the frame"), "the frame");
}

/** A window may be larger than the limit through no fault of its user, so its size is cut down, not refused. */
export function boundedSize({ cols, rows }: TerminalSize, { terminalSize }: Limits): TerminalSize {
  const width = Math.max(MIN_COLS, Math.min(cols, terminalSize));
  return { cols: width, rows: Math.min(rows, terminalSize, Math.ceil(TERMINAL_MAX_CELLS / width)) };
}
