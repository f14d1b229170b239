import { z } from "zod";
import { LIMITS } from "../../protocol/limits.js";

/** Whole numbers in a query, with commas between them. Each counts once, or a short request could ask for gigabytes. */
export const queryNumbers = z
  .string()
  .regex(/^(\d{1,15}(,\d{1,15})*)?$/, "must be whole numbers with commas between them")
  .optional()
  .transform((list) => (list ? list.split(",").map(Number) : undefined))
  .refine((numbers = []) => numbers.length <= LIMITS.pageSize, `must be at most ${LIMITS.pageSize} numbers`)
  .refine((numbers = []) => new Set(numbers).size === numbers.length, "must not name a number twice");
