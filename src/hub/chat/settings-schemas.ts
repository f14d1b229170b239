// The shapes of what agents declare, with their limits. The compiler holds each to its public type.

import { z } from "zod";
import {
  type Command,
  type Offer,
  optionOf,
  SETTING_KINDS,
  type Setting,
  type SettingValues,
  type Usage,
} from "../../protocol/settings.js";
import { lineSchema, textSchema } from "../http/json-input.js";

const MAX_SETTINGS = 32;
const tokens = z.int().nonnegative().optional();

export const usageSchema: z.ZodType<Usage> = z.object({
  contextUsed: tokens,
  contextSize: tokens,
  cost: z.object({ amount: z.number().nonnegative(), currency: lineSchema(16) }).optional(),
});

const uniqueBy =
  <Item>(key: keyof Item) =>
  (items: Item[]): boolean =>
    new Set(items.map((item) => item[key])).size === items.length;

export function settingsSchemas(nameLength: number) {
  const line = lineSchema(nameLength);
  const description = textSchema.optional();
  const option = z.object({ value: line, name: line, description, skipsApprovals: z.boolean().optional() });
  const setting: z.ZodType<Setting> = z
    .object({
      // As a key of an object of values, it would set that object's prototype.
      id: line.refine((id) => id !== "__proto__", "cannot be a setting's id"),
      name: line,
      description,
      kind: z.enum(SETTING_KINDS).optional(),
      value: line,
      options: z.array(option).refine(uniqueBy("value"), "two have the same value"),
    })
    .refine((declared) => optionOf(declared, declared.value), "its value is not one of its options");
  const command: z.ZodType<Command> = z.object({
    name: line.regex(/^[^\s/]\S*$/, "must not begin with a slash or hold white space"),
    description,
    hint: description,
  });
  const offer = z.object({
    settings: z.array(setting).max(MAX_SETTINGS).refine(uniqueBy("id"), "two have the same id"),
    commands: z.array(command).refine(uniqueBy("name"), "two have the same name"),
  }) satisfies z.ZodType<Offer>;
  const values: z.ZodType<SettingValues> = z.record(line, line);
  return { offer, values };
}
