import { z } from "zod";
import type { SearchPage } from "../../protocol/inbox.js";
import type { Access } from "../access/access.js";
import { requireScope } from "../access/person.js";
import { queryNumber } from "../chat/schemas.js";
import type { Core } from "../core.js";
import { type Feature, route } from "../http/route.js";
import type { Ledgers } from "../ledger/ledgers.js";
import { noteForIndex, runIndexer } from "./indexer.js";
import { search } from "./search.js";

const PAGE_SIZE = 20;

const pageSchema: z.ZodType<SearchPage> = z.object({
  results: z.array(
    z.object({
      conversationId: z.string(),
      agentId: z.string(),
      title: z.string().optional(),
      messageId: z.string().optional(),
      offset: z.int().optional(),
      createdAt: z.iso.datetime(),
      snippet: z.string(),
      matches: z.array(z.object({ start: z.int(), end: z.int() })),
    }),
  ),
  nextCursor: z.string().optional(),
  indexing: z.literal(true).optional(),
});

/** Finding words in titles and messages. */
export function searchFeature(core: Core, { person: auth }: Access, ledgers: Ledgers): Feature {
  ledgers.beforeCommit(noteForIndex);
  return {
    close: runIndexer(core),
    routes: [
      route({
        method: "GET",
        path: "/api/v1/search",
        summary: "Find the titles and messages that hold every word of q, the newest first",
        auth,
        query: z.object({
          q: z.string().max(core.limits.nameLength),
          cursor: queryNumber,
          limit: z.coerce.number().int().positive().default(PAGE_SIZE),
        }),
        answer: pageSchema,
        async handle({ caller, query }) {
          requireScope(caller, "chat");
          return search(core, caller, query);
        },
      }),
    ],
  };
}
