import { connect, createServer } from "node:net";
import { listenForTest } from "../support/proxy.js";

/**
 * The network between one node and the server at `serverUrl`, for making faults. Set `proxy.fault = (text) => …` to
 * answer for what the node sends: nothing (pass it on), `"drop"` (cut the connection), `"swallow"` (pass on nothing
 * more, but keep it open) or `"drop-answer"` (cut it when the server answers).
 * `proxy.rewrite` changes what is passed on.
 */
export async function faultyProxy(serverUrl) {
  const { hostname, port } = new URL(serverUrl);
  const proxy = { fault: undefined, rewrite: (text) => text };
  const server = createServer({ noDelay: true }, (node) => {
    const onward = connect({ host: hostname, port: Number(port), noDelay: true });
    let fault: string | undefined;
    node.on("data", (bytes) => {
      if (fault) return;
      fault = proxy.fault?.(bytes.toString("latin1"));
      if (fault === "drop") node.destroy();
      else if (fault !== "swallow") onward.write(proxy.rewrite(bytes.toString("latin1")), "latin1");
    });
    onward.on("data", (bytes) => {
      if (fault === "drop-answer") node.destroy();
      else if (!fault) node.write(bytes);
    });
    node.on("error", () => {}).on("close", () => fault === "swallow" || onward.end());
    onward.on("error", () => {}).on("close", () => node.destroy());
  });
  const { url, cut } = await listenForTest(server);
  return Object.assign(proxy, { cut, url: Object.assign(new URL(serverUrl), { host: new URL(url).host }).href });
}
