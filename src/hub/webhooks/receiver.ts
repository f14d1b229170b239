// The operator's URL and secret. A URL may be a secret too, so no message here repeats either.

/** Where webhooks go, and the key that signs them. */
export interface Receiver {
  url: URL;
  key: Buffer;
}

/** The least that Standard Webhooks allows. */
const MIN_KEY_BYTES = 24;
const SECRET = /^(?:whsec_)?((?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)$/;
const HOW_TO_MAKE = "make one with: echo whsec_$(openssl rand -base64 32)";

export function receiverOf(webhookUrl = "", webhookSecret = ""): Receiver | undefined {
  const [address, secret] = [webhookUrl.trim(), webhookSecret.trim()];
  if (!address && !secret) return undefined;
  if (!address) throw new Error("--webhook-secret signs webhooks, so it needs --webhook-url");
  if (!secret) throw new Error(`--webhook-url needs --webhook-secret; ${HOW_TO_MAKE}`);
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error("the webhook's URL must be like https://app.example.com/webhooks, with no user name or password");
  }
  const key = Buffer.from(SECRET.exec(secret)?.[1] ?? "", "base64");
  if (key.length >= MIN_KEY_BYTES) return { url, key };
  throw new Error(`the webhook's secret must be at least ${MIN_KEY_BYTES} bytes in base64; ${HOW_TO_MAKE}`);
}
