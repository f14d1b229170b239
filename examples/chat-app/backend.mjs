// Signs people in, and gives each a short-lived token for the hub. The admin key stays here, and no message passes through.

import { text } from "node:stream/consumers";
import sirv from "sirv";
import { Refusal, SESSION_SECONDS } from "./accounts.mjs";

const FORM_BYTES = 4096;

export function backend({ origin, pageDir, accounts, admin, agentId }) {
  const { hubUrl } = admin;
  const servePage = sirv(pageDir, { etag: true });
  const policy = `default-src 'self'; connect-src 'self' ${hubUrl} ${hubUrl.replace("http", "ws")}; frame-ancestors 'none'`;
  const cookie = `HttpOnly; SameSite=Strict; Path=/; Max-Age=${SESSION_SECONDS}${origin.startsWith("https:") ? "; Secure" : ""}`;

  const entering = (check) => async (request, response) => {
    const form = await readForm(request);
    const session = await check(form.get("name") ?? "", form.get("password") ?? "");
    response.setHeader("set-cookie", `session=${session}; ${cookie}`);
  };

  const routes = {
    "/api/sign-up": entering(accounts.signUp),
    "/api/sign-in": entering(accounts.signIn),
    "/api/sign-out"(request) {
      accounts.signOut(sessionOf(request));
    },
    "/api/me": (request) => ({ name: accounts.accountOf(sessionOf(request)).name, hubUrl, agentId }),
    "/api/chat-token"(request) {
      const { id, name, plan } = accounts.accountOf(sessionOf(request));
      // Only a holder of the admin key can set claims, so the agent may trust them.
      return admin.createToken({ userId: id, agentIds: [agentId], claims: { name, plan }, ttlSeconds: 600 });
    },
  };

  return async (request, response) => {
    response.setHeader("content-security-policy", policy).setHeader("x-content-type-options", "nosniff");
    if (request.method !== "POST" || !Object.hasOwn(routes, request.url)) return servePage(request, response);
    const send = (status, body = {}) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    try {
      // Another site's page must not act with this site's cookie.
      if (request.headers.origin !== origin) throw new Refusal(403, `Open the app at ${origin}.`);
      send(200, await routes[request.url](request, response));
    } catch (error) {
      if (error instanceof Refusal) return send(error.status, { error: error.message });
      console.error(error);
      send(500, { error: "Something went wrong." });
    }
  };
}

const sessionOf = ({ headers }) => headers.cookie?.match(/(?:^|; )session=([\w-]+)/)?.[1];

async function readForm(request) {
  if (!(Number(request.headers["content-length"]) <= FORM_BYTES)) throw new Refusal(413, "The form is too large.");
  return new URLSearchParams(await text(request));
}
