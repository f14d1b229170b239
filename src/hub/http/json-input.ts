import { z } from "zod";
import { appDataProblem, type JsonObject } from "../../protocol/app-data.js";
import { messageOf, Refusal } from "../../protocol/errors.js";
import { jsonExcess } from "../../protocol/json-text.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Incoming } from "./incoming.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** The text of a body that must be UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Refusal("invalid_text", "the body is not valid UTF-8");
  }
}

/** JSON within both bounds takes the event loop a few milliseconds to parse, whatever its shape. */
const LIGHT_BYTES = 1024 * 1024;
const LIGHT_VALUES = 50_000;

/** The text of a JSON body, unless it is so heavy that another thread should parse it. */
export function lightText(bytes: Uint8Array): string | undefined {
  if (bytes.length > LIGHT_BYTES) return undefined;
  const text = decodeText(bytes) || "{}";
  return text.length > LIGHT_VALUES && jsonExcess(text, Infinity, LIGHT_VALUES) ? undefined : text;
}

/** Parses JSON from outside. `what` names it in a refusal. */
export function parseJson(text: string, maxDepth: number, what = "the body", maxValues = LIMITS.jsonValues): unknown {
  const excess = jsonExcess(text, maxDepth, maxValues);
  if (excess === "depth") throw new Refusal("too_deep", `${what} nests more than ${maxDepth} levels deep`);
  if (excess === "values") throw new Refusal("too_large", `${what} has more than ${maxValues} values`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal("invalid_json", `${what} is not JSON: ${messageOf(error)}`);
  }
}

const ILL_FORMED = "holds half of a surrogate pair";

/** Checks a value against its schema, and refuses it with the first problem. */
export function validate<Value>(schema: z.ZodType<Value>, value: unknown, what = "the body"): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues as [z.core.$ZodIssue];
  const code = message === ILL_FORMED ? "invalid_text" : "invalid_request";
  throw new Refusal(code, `${path.length > 0 ? path.join(".") : what}: ${message}`);
}

/** Any well-formed text. */
export const textSchema = z.string().refine((text) => text.isWellFormed(), ILL_FORMED);

/** An id, a key, a name or a title: one short line that is safe in any column, header or terminal. */
export const lineSchema = (maxLength: number): z.ZodString =>
  textSchema
    .min(1)
    .max(maxLength)
    .refine((text) => !/\p{Cc}/u.test(text), "holds a control character");

/** An object of the app's own. It passes as it was parsed, since a copy would lose a key named `__proto__`. */
export const appDataSchema = (maxBytes: number): z.ZodType<JsonObject> =>
  z
    .unknown()
    .superRefine((value, context) => {
      const problem = appDataProblem(value, maxBytes);
      if (problem) context.addIssue(problem);
    })
    .meta({ type: "object" }) as z.ZodType<JsonObject>;

/** A request's `Idempotency-Key`, if it has one. */
export function idempotencyKey(incoming: Incoming, schema: z.ZodString): string | undefined {
  const key = incoming.header("idempotency-key");
  return key === undefined ? undefined : validate(schema, key, "Idempotency-Key");
}
