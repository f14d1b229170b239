import { createServer, request as httpRequest } from "node:http";
import { connect } from "node:net";
import { listenForTest } from "./proxy.js";

/**
 * A proxy as `HTTP_PROXY` names one, which leads every name to the loopback port `proxy.port`, and wants `credentials`
 * (`user:password`). `asked` collects the method and the target of each request.
 */
export async function forwardProxy(credentials) {
  const proxy = { port: 0, asked: [] };
  function admits({ method, url, headers }) {
    proxy.asked.push(`${method} ${url}`);
    return headers["proxy-authorization"] === `Basic ${Buffer.from(credentials).toString("base64")}`;
  }
  const server = createServer((request, response) => {
    if (!admits(request)) return response.writeHead(407).end();
    const { pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const onward = httpRequest(`http://127.0.0.1:${proxy.port}${pathname}${search}`, { method, headers, agent: false });
    onward.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    request.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  server.on("connect", (request, near) => {
    near.on("error", () => {});
    if (!admits(request)) return near.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    const far = connect(proxy.port, "127.0.0.1").on("error", () => near.destroy());
    near.on("close", () => far.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    near.pipe(far).pipe(near);
  });
  const { url } = await listenForTest(server);
  return Object.assign(proxy, { host: new URL(url).host });
}
