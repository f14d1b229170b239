// The shapes of the chat routes' answers, for the OpenAPI document. The compiler holds each to its public type.

import { z } from "zod";
import { TOKEN_COUNTS } from "../../protocol/annotations.js";
import type {
  Conversation,
  ConversationHead,
  ConversationPage,
  MessagePage,
  SentPrompt,
} from "../../protocol/app-api.js";
import { ATTENTIONS } from "../../protocol/inbox.js";
import {
  APPROVAL_KINDS,
  type Approval,
  type Attachment,
  FINAL_STATES,
  type Message,
  STEER_STATES,
} from "../../protocol/message.js";
import { answersSchema, fieldsSchema } from "./question-schemas.js";
import { usageSchema } from "./settings-schemas.js";
import { workspaceSchema } from "./workspaces.js";

const count = z.int().nonnegative();
const time = z.iso.datetime();

export const conversationSchema: z.ZodType<Conversation> = z.object({
  id: z.string(),
  agentId: z.string(),
  ownerId: z.string(),
  title: z.string().optional(),
  settings: z.record(z.string(), z.string()).optional(),
  offerVersion: count.optional(),
  usage: usageSchema.optional(),
  sessionId: z.string().optional(),
  workspace: workspaceSchema.optional(),
  copying: z.literal(true).optional(),
  attention: z.enum(ATTENTIONS).optional(),
  lastLine: z.string().optional(),
  waitingReplyId: z.string().optional(),
  unseen: z.literal(true).optional(),
  archived: z.literal(true).optional(),
  historyGeneration: count,
  latestOffset: count,
  metadataVersion: count,
  createdAt: time,
  lastActivityAt: time,
});

export const approvalSchema: z.ZodType<Approval> = z.object({
  id: z.string(),
  title: z.string(),
  detail: z.string().optional(),
  toolUseId: z.string().optional(),
  options: z.array(z.object({ id: z.string(), label: z.string(), kind: z.enum(APPROVAL_KINDS) })),
  state: z.enum(["pending", "answered", "cancelled"]),
  fields: fieldsSchema.optional(),
  quiet: z.literal(true).optional(),
  optionId: z.string().optional(),
  answers: answersSchema.optional(),
  answeredBy: z.string().optional(),
  reason: z.string().optional(),
  bodyOffset: count,
  partCount: count,
  omitted: z.literal(true).optional(),
});

export const attachmentSchema: z.ZodType<Attachment> = z.object({
  id: z.string(),
  name: z.string(),
  mimeType: z.string(),
  size: count,
});

const steerSchema = z.object({
  id: z.string(),
  state: z.enum(STEER_STATES),
  senderId: z.string(),
  text: z.string(),
  attachments: z.array(attachmentSchema),
  bodyOffset: count,
  partCount: count,
});

export const replyUsageSchema = z.partialRecord(z.enum(TOKEN_COUNTS), count);

export const messageSchema: z.ZodType<Message> = z.object({
  id: z.string(),
  conversationId: z.string(),
  type: z.string(),
  senderId: z.string(),
  role: z.enum(["user", "agent"]),
  content: z.unknown(),
  replyTo: z.string().optional(),
  offset: count,
  supersedes: count.optional(),
  metadata: z.looseObject({}).optional(),
  usage: replyUsageSchema.optional(),
  historyGeneration: count,
  revision: count,
  state: z.enum(["streaming", ...FINAL_STATES]),
  stopReason: z.string().optional(),
  queued: z.boolean(),
  away: z.boolean(),
  stopRequested: z.boolean(),
  body: z.string(),
  bodyBytes: count,
  parts: z.array(z.unknown()),
  partOffsets: z.array(count),
  approvals: z.array(approvalSchema),
  steers: z.array(steerSchema).optional(),
  steerable: z.boolean().optional(),
  createdAt: time,
  updatedAt: time.optional(),
  omitted: z.object({ bytes: count, bodyBytes: count, parts: count, content: z.boolean() }).optional(),
});

export const conversationPageSchema: z.ZodType<ConversationPage> = z.object({
  conversations: z.array(conversationSchema),
  nextCursor: z.string().optional(),
});

export const messagePageSchema: z.ZodType<MessagePage> = z.object({
  messages: z.array(messageSchema),
  nextCursor: z.string().optional(),
  conversation: conversationSchema,
});

export const headSchema: z.ZodType<ConversationHead> = z.object({
  conversation: conversationSchema,
  streaming: z.array(z.object({ id: z.string(), revision: count })),
  withdrawn: z.array(z.string()).optional(),
  stamps: z.array(z.object({ offset: count, createdAt: time, updatedAt: time.optional() })).optional(),
});

export const sentPromptSchema: z.ZodType<SentPrompt> = z.object({
  requestId: z.string(),
  replyId: z.string().optional(),
});

/** A whole number in a query. An empty value counts as none. */
export const queryNumber = z
  .string()
  .regex(/^\d{0,15}$/, "must be a whole number")
  .optional()
  .transform((digits) => (digits ? Number(digits) : undefined));

/** How many items a page should hold. */
export const pageLimit = queryNumber
  .refine((limit) => limit !== 0, "must be at least 1")
  .transform((limit) => limit ?? 50);
