// A push service on loopback. It checks each push as RFC 8292 says, and decrypts it as a browser would (RFC 8291).

import { createDecipheriv, createECDH, createPublicKey, hkdfSync, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import tls from "node:tls";
import { generate } from "selfsigned";
import { onTestFinished, vi } from "vitest";

const browsers = new Map();

/** What `PushSubscription.toJSON()` gives. */
export function browserSubscription(endpoint) {
  const ecdh = createECDH("prime256v1");
  const keys = { p256dh: ecdh.generateKeys("base64url"), auth: randomBytes(16).toString("base64url") };
  browsers.set(endpoint, { ecdh, auth: Buffer.from(keys.auth, "base64url") });
  return { endpoint, expirationTime: null, keys };
}

function decrypt({ ecdh, auth }, body) {
  const salt = body.subarray(0, 16);
  const senderKey = body.subarray(21, 21 + body[20]);
  const sealed = body.subarray(21 + body[20]);
  const derive = (secret, salt, info, length) => Buffer.from(hkdfSync("sha256", secret, salt, info, length));
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), ecdh.getPublicKey(), senderKey]);
  const secret = derive(ecdh.computeSecret(senderKey), auth, info, 32);
  const key = derive(secret, salt, "Content-Encoding: aes128gcm\0", 16);
  const decipher = createDecipheriv("aes-128-gcm", key, derive(secret, salt, "Content-Encoding: nonce\0", 12));
  decipher.setAuthTag(sealed.subarray(-16));
  const padded = Buffer.concat([decipher.update(sealed.subarray(0, -16)), decipher.final()]);
  return padded.subarray(0, padded.lastIndexOf(2)).toString();
}

/** The public key that has signed a push for `origin`. Throws if the signature or its claims are wrong. */
function signerOf(authorization, origin) {
  const [, signed, signature, publicKey] = /^vapid t=(.+\.(?:.+))\.(.+), k=(.+)$/.exec(authorization);
  const point = Buffer.from(publicKey, "base64url");
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
  const key = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const isSigned = verify(
    "sha256",
    Buffer.from(signed),
    { key, dsaEncoding: "ieee-p1363" },
    Buffer.from(signature, "base64url"),
  );
  const { aud, exp, sub } = JSON.parse(Buffer.from(signed.split(".")[1], "base64url"));
  const hoursLeft = (exp - Date.now() / 1000) / 3600;
  if (!isSigned || aud !== origin || !(hoursLeft > 0 && hoursLeft <= 24) || !/^(mailto|https):/.test(sub)) {
    throw new Error("the VAPID token is wrong");
  }
  return publicKey;
}

/** Hubs in this process trust it. `answers` holds the statuses and headers for the next pushes; the default is 201. */
export async function pushService() {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }];
  const { cert, private: key } = await generate([{ name: "commonName", value: "push" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  const service = { pushes: [], answers: [] };
  const server = https.createServer({ cert, key }, async (request, response) => {
    const { url: path, headers } = request;
    const signer = signerOf(headers.authorization, service.origin);
    const text = decrypt(browsers.get(service.origin + path), await buffer(request));
    const [status, answerHeaders] = service.answers.shift() ?? [201];
    service.pushes.push({ path, headers, signer, text, payload: JSON.parse(text), status });
    response.writeHead(status, answerHeaders).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { connect } = tls;
  const trusting = vi.spyOn(tls, "connect").mockImplementation((options) => connect({ ...options, ca: cert }));
  onTestFinished(() => {
    trusting.mockRestore();
    server.close().closeAllConnections();
  });
  const host = `127.0.0.1:${server.address().port}`;
  return Object.assign(service, { host, origin: `https://${host}` });
}

/** Signs a device in and subscribes it. Answers the device's credential. */
export async function subscribedDevice(hub, endpoint) {
  const { url } = await hub.api("POST", "/sign-in-links", {});
  const { token } = await hub.api("POST", "/sessions", {}, url.split("#sign-in=")[1]);
  await hub.api("PUT", "/session/push", browserSubscription(endpoint), token);
  return token;
}
