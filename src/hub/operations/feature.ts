import { z } from "zod";
import { Refusal } from "../../protocol/errors.js";
import type { Access } from "../access/access.js";
import type { Core } from "../core.js";
import { anyone, type Feature, route } from "../http/route.js";
import type { Metrics } from "./metrics.js";
import { openApiDocument } from "./openapi.js";

/** The routes that describe the hub itself. `features` gives all of its features, this one included. */
export function operationsFeature(
  { store }: Core,
  access: Access,
  metrics: Metrics,
  features: () => Feature[],
  isReady = () => true,
): Feature {
  let document: object | undefined;
  return {
    routes: [
      route({
        method: "GET",
        path: "/healthz",
        summary: "Answer 200 while the hub can reach its database and has room to write",
        auth: anyone,
        answer: z.object({ status: z.literal("ok") }),
        async handle() {
          if (!isReady()) throw new Refusal("busy", "the hub is still starting");
          await store.ping();
          await store.requireRoom();
          return { status: "ok" };
        },
      }),
      route({
        method: "GET",
        path: "/openapi.json",
        summary: "Describe every route",
        auth: anyone,
        async handle() {
          const routes = features().flatMap((feature) => feature.routes);
          document ??= openApiDocument(
            routes,
            features().flatMap(({ sockets = [] }) => sockets),
          );
          return document;
        },
      }),
      route({
        method: "GET",
        path: "/metrics",
        summary: "Report this node's metrics to Prometheus",
        auth: access.admin,
        answer: "text/plain",
        async handle({ response }) {
          const registry = await metrics.snapshot(Object.assign({}, ...features().map(({ gauges }) => gauges)));
          const text = await registry.metrics();
          response.writeHead(200, { "content-type": registry.contentType }).end(text);
        },
      }),
    ],
  };
}
