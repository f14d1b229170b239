// This browser's subscription to the hub's pushes.

import { type Client, createClient, HubError, messageOf } from "../../client/index.js";
import { sessionView } from "../session/session.js";
import { choice } from "./choice.js";
import { endSubscription } from "./end-subscription.js";

/** A subscription belongs to the sign-in, so it takes the lasting credential. */
function deviceClient(): Client {
  const session = sessionView.getSnapshot();
  if (session.kind !== "owner") throw new Error("this browser is not signed in");
  return createClient({ hubUrl: location.origin, token: session.credential });
}

async function browserSubscription(publicKey: string): Promise<PushSubscription> {
  const { pushManager } = await navigator.serviceWorker.ready;
  const key = Uint8Array.from(atob(publicKey.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
  const known = await pushManager.getSubscription();
  if (known && new Uint8Array(known.options.applicationServerKey ?? []).join() === key.join()) return known;
  // It was made for the key of another hub at this address.
  await known?.unsubscribe();
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
}

/** Subscribes, or renews. Answers the reason if push is not to be had, and rejects if the hub cannot be asked. */
export async function subscribe(): Promise<string | undefined> {
  const client = deviceClient();
  const publicKey = await client.getPushKey();
  try {
    await client.setPushSubscription((await browserSubscription(publicKey)).toJSON());
    choice.set("push");
  } catch (error) {
    if (error instanceof HubError && error.status !== 400) throw error;
    await client.setPushSubscription(null);
    choice.set("page");
    return messageOf(error);
  }
}

/** If the hub cannot be told, it learns from the push service that the subscription has gone. */
export async function unsubscribe(): Promise<void> {
  await endSubscription();
  choice.set("off");
  await deviceClient()
    .setPushSubscription(null)
    .catch(() => {});
}
