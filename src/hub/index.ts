export { LIMITS, type Limits } from "../protocol/limits.js";
export type { WebhookEvent } from "../protocol/webhooks.js";
export type { HubOptions } from "./options.js";
export { type Hub, startHub } from "./start-hub.js";
