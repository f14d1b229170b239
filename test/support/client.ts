import { onTestFinished } from "vitest";
import { createClient } from "waggle-harness/client";
import { ADMIN_KEY } from "./hub.js";

/** A client that is closed with the test. */
export function clientOf(hub, token = ADMIN_KEY) {
  const client = createClient({ hubUrl: hub.url, token });
  onTestFinished(() => client.close());
  return client;
}
