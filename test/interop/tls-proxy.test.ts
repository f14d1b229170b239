import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { forwardProxy } from "../support/forward-proxy.js";
import { ADMIN_KEY, scratchFolder } from "../support/hub.js";
import { freePort, hubProcess, startNode, WAGGLE } from "../support/process.js";

const VISITOR = fileURLToPath(new URL("tls-visitor.js", import.meta.url));

test.each([
  ["directly", "localhost"],
  ["by way of HTTPS_PROXY", "hub.test"],
])("chat, canvas and terminal work through a TLS proxy at the public URL, %s", async (_, name) => {
  const folder = scratchFolder();
  const [key, cert] = [join(folder, "key.pem"), join(folder, "cert.pem")];
  const subject = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=DNS:${name}`];
  const files = ["-keyout", key, "-out", cert];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...files], { stdio: "pipe" });

  const port = await freePort();
  const publicUrl = `https://${name}:${port}`;
  const hub = await hubProcess({ args: ["--public-url", publicUrl] });
  // It only ends TLS, and adds no header.
  const proxy = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (outer) => {
    const inner = connect(Number(new URL(hub.url).port), "127.0.0.1");
    for (const socket of [outer, inner]) socket.on("error", () => {});
    outer.pipe(inner).pipe(outer);
  });
  await once(proxy.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());

  const forward = Object.assign(await forwardProxy("ann:secret"), { port });
  const settings = { https_proxy: "", HTTPS_PROXY: `http://ann:secret@${forward.host}`, no_proxy: "", NO_PROXY: "" };
  const visit = await startNode([VISITOR, publicUrl, ADMIN_KEY], { env: { NODE_EXTRA_CA_CERTS: cert, ...settings } })
    .exited;
  expect([...new Set(forward.asked)]).toEqual(name === "localhost" ? [] : [`CONNECT ${name}:${port}`]);
  expect(visit).toMatchObject({ code: 0, stdout: "reply: hello\ncanvas: drawn\nterminal: printed\n" });
  expect((await startNode([WAGGLE, "link", "--data", hub.dataDir]).exited).stdout).toContain(`${publicUrl}/#sign-in=`);
});
