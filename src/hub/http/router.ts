import type { IncomingMessage } from "node:http";
import FindMyWay from "find-my-way";
import { Refusal } from "../../protocol/errors.js";
import { Incoming } from "./incoming.js";
import type { BodyRoom } from "./request-body.js";

/** A declaration that a request has matched. */
export interface Match<Declaration> {
  declaration: Declaration;
  incoming(origin: string, room?: BodyRoom): Incoming;
}

/** Gives the function that finds a request's declaration. Sockets have no method: they are all `GET`. */
export function routerOf<Declaration extends { method?: FindMyWay.HTTPMethod; path: string }>(
  declarations: Declaration[],
): (request: IncomingMessage) => Match<Declaration> | undefined {
  const router = FindMyWay({
    maxParamLength: 4096,
    querystringParser: (search: string) => Object.fromEntries(new URLSearchParams(search)),
  });
  for (const declaration of declarations) {
    router.on(declaration.method ?? "GET", declaration.path, () => {}, declaration);
  }
  return (request) => {
    const found = router.find(request.method as FindMyWay.HTTPMethod, request.url ?? "/");
    if (!found) return undefined;
    // PostgreSQL would refuse even to look for it.
    if (request.url?.includes("%00")) throw new Refusal("invalid_request", "the URL holds a NUL character");
    const params = found.params as Record<string, string>;
    return {
      declaration: found.store,
      incoming: (origin, room) => new Incoming(request, params, found.searchParams, origin, room),
    };
  };
}

/** The refusal for a request that matches nothing. */
export function noRoute({ method, url = "" }: IncomingMessage): Refusal {
  return new Refusal("not_found", `this hub has no route for ${method} ${url.replace(/\?.*/s, "")}`);
}
