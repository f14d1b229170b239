import { createClient } from "redis";
import { createResumableStreamContext } from "resumable-stream";

/** A context on the library's default Redis client, without that client's timer for each command. */
export async function resumableContext(port) {
  const connect = () =>
    createClient({ url: `redis://127.0.0.1:${port}`, commandOptions: { timeout: undefined } }).connect();
  return createResumableStreamContext({ waitUntil: null, publisher: await connect(), subscriber: await connect() });
}
