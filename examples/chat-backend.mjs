// The one route that a useChat page needs from your backend: a short-lived token for the signed-in user.
// The admin key stays here. The page is in docs/ai-sdk.md.

import { timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { createClient } from "waggle-harness/client";

const { WAGGLE_URL: hubUrl = "http://127.0.0.1:7420", WAGGLE_TOKEN, AGENT_ID, APP_PASSWORD, PORT = 3000 } = process.env;
if (!WAGGLE_TOKEN || !AGENT_ID || !APP_PASSWORD) throw new Error("set WAGGLE_TOKEN, AGENT_ID and APP_PASSWORD");
const admin = createClient({ hubUrl, token: WAGGLE_TOKEN });

/** Put your app's own sign-in here. This one takes any name with the shared password, by HTTP Basic. */
function signedInUser({ headers: { authorization = "" } }) {
  const credentials = Buffer.from(authorization.replace(/^Basic /, ""), "base64").toString();
  const [, name, password = ""] = credentials.match(/^(\w{1,64}):(.*)$/) ?? [];
  const [given, expected] = [Buffer.from(password), Buffer.from(APP_PASSWORD)];
  return given.length === expected.length && timingSafeEqual(given, expected) ? `app:${name}` : undefined;
}

const server = createServer(async (request, response) => {
  if (request.method !== "POST" || request.url !== "/api/chat-token") return response.writeHead(404).end();
  const userId = signedInUser(request);
  if (!userId) return response.writeHead(401, { "www-authenticate": 'Basic realm="chat"' }).end();
  try {
    const { token } = await admin.createToken({ userId, agentIds: [AGENT_ID], ttlSeconds: 600 });
    response.writeHead(200, { "content-type": "text/plain", "cache-control": "no-store" }).end(token);
  } catch (error) {
    console.error(error.message);
    response.writeHead(502).end();
  }
});
server.listen(Number(PORT), "127.0.0.1", () => console.log(`Listening at http://127.0.0.1:${server.address().port}`));
