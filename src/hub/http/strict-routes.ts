// A field that is ignored looks to its sender as if it had worked. So these routes refuse what they do not know.

import { z } from "zod";
import type { Route } from "./route.js";

const STRICT_PATHS = /^\/api\/v1\/(conversations|agents\/:agentId\/conversations|search|tokens|users)(\/|$)/;

const strict = (schema: z.ZodType = z.object({})): z.ZodType =>
  schema instanceof z.ZodObject ? schema.strict() : schema;

/** Makes the app's routes for conversations, search, tokens and users refuse unknown fields and query parameters. */
export function refusingUnknown(route: Route): Route {
  if (!STRICT_PATHS.test(route.path)) return route;
  const hasJsonBody = route.body ?? (route.method !== "GET" && !route.takes);
  return { ...route, query: strict(route.query), body: hasJsonBody ? strict(route.body) : undefined };
}
