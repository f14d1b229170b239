import type { Attachment } from "../../protocol/message.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import type { LeaseCalls } from "./lease-calls.js";
import type { PromptAttachment } from "./prompt.js";

/** A stored file as a handler gets it. */
export const readableAttachment = (
  calls: LeaseCalls,
  conversationId: string,
  { id, ...file }: Attachment,
  signal?: AbortSignal,
): PromptAttachment => ({ ...file, read: () => calls.download(RUNTIME_PATHS.attachment(conversationId, id), signal) });
