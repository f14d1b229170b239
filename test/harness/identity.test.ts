import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateAgentKeyPair, loadAgentKeyPair, signRequestHeaders, signRuntimeProof } from "waggle-harness";
import vectors from "../fixtures/vectors.json";
import { scratchFolder } from "../support/hub.js";
import { startNode } from "../support/process.js";

const { publicKey, privateKey } = vectors.keys;
const bytes = (base64) => new Uint8Array(Buffer.from(base64, "base64"));
const keys = { publicKey: bytes(publicKey), privateKey: bytes(privateKey) };
const json = JSON.stringify({ publicKey, privateKey }, null, 2);

function keyFile(content) {
  const path = join(scratchFolder(), "agent.key");
  writeFileSync(path, content);
  return path;
}

test.each(vectors.signedRequests)("signs $method $url as the vector does", ({ url, body, signature, ...request }) => {
  expect(signRequestHeaders(keys, { ...request, path: url, body: body ?? undefined })).toEqual({
    "X-Agent-Public-Key": publicKey,
    "X-Agent-Timestamp": String(request.timestamp),
    "X-Agent-Nonce": request.nonce,
    "X-Agent-Signature": signature,
  });
});

test.each(vectors.proofs)("proves $body.signaturePurpose as the vector does", ({ body }) => {
  const {
    signaturePurpose,
    targetInstanceId,
    signedAt,
    nonce,
    instanceIdentityKeyId,
    payloadHash,
    signature,
    ...payload
  } = body;
  const input = { purpose: signaturePurpose, agentId: targetInstanceId, payload, signedAt, nonce };
  expect(signRuntimeProof(keys, input)).toEqual(body);
});

test("creates a missing key file that only its owner can read, and reads it again", () => {
  const folder = join(scratchFolder(), "keys");
  const path = join(folder, "agent.key");
  const created = loadAgentKeyPair(path);
  expect([created.publicKey.length, created.privateKey.length]).toEqual([32, 32]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(folder)).toEqual(["agent.key"]);
  expect(loadAgentKeyPair(path)).toEqual(created);
});

test("gives one key to processes that create the file together", async () => {
  const path = join(scratchFolder(), "agent.key");
  const script = `import { loadAgentKeyPair } from "waggle-harness"; console.log(loadAgentKeyPair(process.argv[1]).publicKey.join())`;
  const runs = await Promise.all([1, 2, 3].map(() => startNode(["--input-type=module", "-e", script, path]).exited));
  expect(runs.map(({ stdout }) => stdout.trim())).toEqual(Array(3).fill(loadAgentKeyPair(path).publicKey.join()));
});

test.each([
  ["JSON", json],
  ["a bare seed", privateKey],
  ["a seed with a trailing newline", `${privateKey}\n`],
  ["a seed in base64url", Buffer.from(keys.privateKey).toString("base64url")],
  ["a BOM, CRLF and blank lines", `\ufeff\r\n${json.replaceAll("\n", "\r\n\r\n")}\r\n`],
])("loads %s", (_name, content) => {
  expect(loadAgentKeyPair(keyFile(content))).toEqual(keys);
});

test.each([
  ["", /is empty/],
  ["not a key", /not 32 bytes in base64/],
  [privateKey.slice(4), /not 32 bytes in base64/],
  [json.slice(0, -5), /not valid JSON/],
  [JSON.stringify({ publicKey }), /privateKey is not 32 bytes/],
  [
    JSON.stringify({ privateKey, publicKey: Buffer.from(generateAgentKeyPair().publicKey).toString("base64") }),
    /does not belong/,
  ],
])("refuses bad key file %#, leaves it alone and does not quote it", (content, problem) => {
  const path = keyFile(content);
  expect(() => loadAgentKeyPair(path)).toThrow(problem);
  expect(() => loadAgentKeyPair(path)).toThrow(path);
  expect(() => loadAgentKeyPair(path)).not.toThrow(privateKey.slice(8, 16));
  expect(readFileSync(path, "utf8")).toBe(content);
});

test("says that a key file in another encoding is not UTF-8", () => {
  expect(() => loadAgentKeyPair(keyFile(Buffer.from(`\ufeff${json}`, "utf16le")))).toThrow(/utf-8/);
});
