import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP relay to a loopback server that adds `roundTripMs`. Answers its URL. */
export async function slowLink({ port }, roundTripMs) {
  const later = (call) => setTimeout(call, roundTripMs / 2);
  const carry = (from, to) =>
    from
      .on("data", (bytes) => later(() => to.write(bytes)))
      .on("close", () => later(() => to.end()))
      .on("error", () => to.destroy());
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    carry(near, far);
    carry(far, near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${relay.address().port}`;
}
