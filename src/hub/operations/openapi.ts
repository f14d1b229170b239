// The OpenAPI document, made from the routes' own declarations so that it cannot drift from them.

import { createRequire } from "node:module";
import { z } from "zod";
import { ERROR_STATUS } from "../../protocol/errors.js";
import { SIGNATURE_HEADERS } from "../../protocol/signed-texts.js";
import { anyone, type Route, type SocketRoute } from "../http/route.js";

const bearer = (description: string): object => ({ type: "http", scheme: "bearer", description });
const signature = (description: string): object => ({
  type: "apiKey",
  in: "header",
  name: SIGNATURE_HEADERS.signature,
  description,
});

/** By the name of each `Auth`. */
const SECURITY_SCHEMES = {
  person: bearer("A user token, an owner token, a share link's token or the admin key"),
  owner: bearer("An owner token or the admin key"),
  admin: bearer("The admin key"),
  signInLink: bearer("The token in a sign-in link"),
  deviceOrAdmin: bearer("What a sign-in link was exchanged for, or the admin key"),
  ownerCredential: bearer("What a sign-in link was exchanged for"),
  lease: bearer("An agent's lease credential"),
  signed: signature("A request signed by an enrolled key"),
  signedByNewKey: signature("A request signed by the key to enrol"),
};

const errorSchema = z.object({
  error: z.object({
    code: z.enum(Object.keys(ERROR_STATUS)),
    message: z.string(),
    metadata: z.record(z.string(), z.string()).optional(),
  }),
});

function jsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

function content(shape: z.ZodType | string): object {
  return {
    content: typeof shape === "string" ? { [shape]: {} } : { "application/json": { schema: jsonSchema(shape) } },
  };
}

const templateOf = (path: string): string => path.replace(/:(\w+)/g, "{$1}");

function operationOf({ path, summary, auth, query, headers = {}, body, takes, answer }: Route): object {
  const text = { type: "string" };
  const search = query && jsonSchema(query);
  const request = body ?? takes;
  return {
    summary,
    tags: [auth.name === "lease" || auth.name.startsWith("signed") ? "agent" : "app"],
    security: auth === anyone ? [] : [{ [auth.name]: [] }],
    parameters: [
      ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: "path", required: true, schema: text })),
      ...Object.entries(search?.properties ?? {}).map(([name, schema]) => {
        return { name, in: "query", required: search?.required?.includes(name) ?? false, schema };
      }),
      ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: text })),
    ],
    requestBody: request && content(request),
    responses: {
      200: { description: "Success", ...content(answer ?? z.looseObject({})) },
      default: { $ref: "#/components/responses/Refusal" },
    },
  };
}

export function openApiDocument(routes: Route[], sockets: SocketRoute[]): object {
  const { version } = createRequire(import.meta.url)("../../../package.json");
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = templateOf(route.path);
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Waggle hub", version },
    tags: [
      { name: "app", description: "For apps and people" },
      { name: "agent", description: "For agents; the SDK calls these" },
    ],
    paths,
    components: {
      securitySchemes: SECURITY_SCHEMES,
      responses: { Refusal: { description: "A refusal, with a stable code", ...content(errorSchema) } },
    },
    // OpenAPI has no words for WebSockets.
    "x-sockets": Object.fromEntries(sockets.map(({ path, summary }) => [templateOf(path), { summary }])),
  };
}
