import { z } from "zod";
import type { Answers, QuestionField } from "../../protocol/questions.js";
import { textSchema } from "../http/json-input.js";

const MAX_FIELDS = 32;
const MAX_OPTIONS = 256;

const differ = (values: string[]): boolean => new Set(values).size === values.length;
const flag = z.boolean().optional();

const field = z.object({
  // A parsed object cannot hold this key, so the field could never be answered.
  id: textSchema.min(1).refine((id) => id !== "__proto__", "cannot be the id of a field"),
  label: textSchema.min(1),
  description: textSchema.optional(),
  optional: flag,
});

const options = z
  .array(z.object({ value: textSchema, label: textSchema.min(1).optional(), description: textSchema.optional() }))
  .min(1)
  .max(MAX_OPTIONS)
  .refine((all) => differ(all.map(({ value }) => value)), "two have the same value");

export const fieldsSchema: z.ZodType<QuestionField[]> = z
  .array(
    z.discriminatedUnion("type", [
      field.extend({ type: z.literal("choice"), options, multiple: flag, other: flag }),
      field.extend({ type: z.literal("text"), secret: flag }),
      field
        .extend({ type: z.literal("number"), min: z.number().optional(), max: z.number().optional(), integer: flag })
        .refine(({ min = -Infinity, max = Infinity }) => min <= max, "its min is above its max"),
    ]),
  )
  .max(MAX_FIELDS)
  .refine((all) => differ(all.map(({ id }) => id)), "two have the same id");

export const answersSchema: z.ZodType<Answers> = z.record(
  z.string(),
  z.union([textSchema, z.array(textSchema), z.number()], "must be a text, a list of texts or a number"),
);
