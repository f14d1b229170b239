// The rows of the store. Times are Unix milliseconds. Whatever a user or an agent wrote freely is bytes or JSON text,
// because PostgreSQL's `text` refuses NUL and its `jsonb` rewrites numbers.

import type { Generated } from "kysely";
import type { Attention } from "../../protocol/inbox.js";
import type { MessageState } from "../../protocol/message.js";
import type { DeliveryMethod } from "../../protocol/runtime-api.js";

export interface AgentRow {
  id: string;
  name: string;
  /** The name in lower case; unique among agents that are not revoked. */
  nameKey: string;
  /** Base64; null until the agent has enrolled. */
  publicKey: string | null;
  createdAt: number;
  revokedAt: number | null;
  /** 1 from when the store is found to have been restored, until the agent's leases and replies have been ended. */
  restored: number;
  /** Advanced, by compare-and-swap, with every commit of the agent's ledger. */
  version: number;
  /** Rows of the patch log up to this version are in their messages' rows, and only wait to be deleted. */
  foldedVersion: number;
  /** Advanced by every change to the agent's deliveries. */
  queueVersion: number;
  /** Advanced by every change to the agent's leases. */
  leaseVersion: number;
  /** 1 while it has a lease that is not away. */
  online: number;
  /** A lease below this epoch that has ended was replaced, and its process must not register again. */
  fencedBelow: number;
  /** 0 until the first registration. The fields below describe the latest one, also after its lease has ended. */
  epoch: number;
  handlerIdentity: string | null;
  /** JSON arrays of strings. */
  methods: string;
  capabilities: string;
}

/** One process's right to act as an agent. The row is deleted when the lease ends. */
export interface LeaseRow extends Pick<AgentRow, "epoch" | "methods" | "capabilities"> {
  agentId: string;
  registrationId: string;
  handlerIdentity: string;
  /** See `leaseCredential`. */
  salt: string;
  credentialHash: string;
  /** When it is late. Only the reaper acts on that: the lease is then away for `awayMs`, and ends when late again. */
  expiresAt: number;
  awayMs: number;
  /** 1 or 0. */
  away: number;
  /** 0 unless it drains, and then the time at which its grace ends. */
  draining: number;
  /** How many prompts it runs at once, if it has said so. */
  concurrency: number | null;
}

export interface CredentialRow {
  /** The SHA-256 of the secret. */
  id: string;
  kind: string;
  /** The credential that this one stems from, or itself. It works only while that row exists. */
  root: string;
  /** Deleting this conversation deletes the credential. */
  conversationId: string | null;
  /** The user with whom it is deleted. */
  userId: string | null;
  claims: string;
  createdAt: number;
  expiresAt: number | null;
}

export interface ConversationRow {
  id: string;
  agentId: string;
  ownerId: string;
  title: string | null;
  /** 1 if a person chose the title. Any other title stems from the text, so a clear removes it. */
  titleChosen: number;
  runtimeSessionId: string | null;
  runtimeSessionKey: string | null;
  /** 1 if that session began outside Waggle, so that the agent must keep it after a clear. */
  keepsSession: number;
  /** JSON, while a history is being copied into it: what is left to copy. */
  uncopied: string | null;
  /** JSON: the values that have been chosen for its settings. */
  settings: string | null;
  /** JSON: where it works, if its agent is a host. */
  workspace: string | null;
  /** The commit that its folder had at its first prompt, or "" if there was none. A clear keeps it. */
  baseCommit: string | null;
  /** JSON: what the agent has reported. */
  usage: string | null;
  /** Grows with each change to its row of `offers`; 0 if it never had one. */
  offerVersion: number;
  /** Null until the hub has worked it out for a conversation of format 1. */
  attention: Attention | null;
  lastLine: string | null;
  waitingReplyId: string | null;
  /** 1 or 0. */
  unseen: number;
  archived: number;
  metadataVersion: number;
  historyGeneration: number;
  /** JSON, once a prompt has been edited: see `editsOf`. */
  edits: string | null;
  /** Messages up to this offset have been cleared. */
  boundaryOffset: number;
  latestOffset: number;
  createdAt: number;
  lastActivityAt: number;
}

/** The settings and commands of an agent's new conversations, or those in which one conversation differs. */
export interface OfferRow {
  /** The id of the agent or of the conversation. */
  id: string;
  /** Deleting this conversation deletes the row. */
  conversationId: string | null;
  json: string;
}

/** A streaming message is this row plus what the patch log holds for it. */
export interface MessageRow {
  conversationId: string;
  id: string;
  agentId: string;
  ownerId: string;
  offset: number;
  historyGeneration: number;
  type: string;
  role: "user" | "agent";
  senderId: string;
  replyTo: string | null;
  /** For a prompt: the reply that was created with it. */
  replyId: string | null;
  /** For a prompt that replaces another: the offset at which the first version of their turn stands. */
  supersedes: number | null;
  state: MessageState;
  stopReason: string | null;
  revision: number;
  /** The agent's version when the message last changed. */
  version: number;
  /** The epoch of the lease that may patch it; null while nobody has read its prompt. */
  writerEpoch: number | null;
  /** When the hub ends the reply if its agent has not. */
  stopAt: number | null;
  /** Set while its writer is away or gone: when the hub fails the reply, unless someone has gone on with it. */
  awayUntil: number | null;
  /** The id of the clear that emptied the row. People never see such a row. */
  clearId: string | null;
  createdAt: number;
  updatedAt: number | null;
  /** Roughly the bytes of the columns below, and of its blobs. */
  size: number;
  content: string;
  partOffsets: string;
  approvals: string;
  /** Null unless the reply takes prompts while it runs. */
  steers: string | null;
  /** JSON objects of the app's or the agent's own. Only a prompt has a context, and only a reply has usage. */
  context: string | null;
  metadata: string | null;
  usage: string | null;
  /** One part a line: its JSON, or "@" and the JSON of its span. */
  parts: string;
  receipts: Uint8Array;
  /** The end of the body. */
  body: Uint8Array;
  /** JSON: the pieces before that, if there are any. */
  bodyStart: string | null;
}

/** Text that has left a reply's row. */
export interface BlobRow {
  id: string;
  conversationId: string;
  /** When it may be deleted; null while a message refers to it. */
  expiresAt: number | null;
}

export interface BlobSliceRow {
  blobId: string;
  /** The place of its first byte in the blob. */
  start: number;
  bytes: Uint8Array;
}

/** What one commit changed in one agent's messages. */
export interface PatchLogRow {
  agentId: string;
  version: number;
  entries: string;
}

/** Rows of the patch log, of many agents, that were stored together. */
export interface SharedLogRow {
  id: number;
  /** JSON: a list of `PatchLogRow`. */
  rows: string;
}

/** An operation that waits for its agent, or that the agent is working on. It holds no text. */
export interface DeliveryRow {
  agentId: string;
  /** The agent's `queueVersion` when it was queued. */
  sequence: number;
  id: string;
  method: DeliveryMethod;
  conversationId: string;
  /** The prompt of a `session/prompt`, unless the agent asked for the reply itself. */
  requestId: string | null;
  replyId: string | null;
  /** JSON: the params that the columns do not give. */
  params: string;
  /** The lease that it is meant for, or that has read it; null if any may take it. */
  epoch: number | null;
  /** When a lease was first chosen for a prompt. */
  offeredAt: number | null;
  /** When it was last read or renewed; null if that lease has not read it. */
  readAt: number | null;
  /** 0 until it is acked. */
  acked: number;
  /** How often a prompt has been started or resumed. */
  starts: number;
}

export interface AttachmentRow {
  id: string;
  conversationId: string;
  /** Its conversation's when it was stored, or 0 for a fork's copy and in format 1. */
  historyGeneration: number;
  name: string;
  mimeType: string;
  size: number;
  createdAt: number;
  bytes: Uint8Array;
}

export interface CanvasRow {
  agentId: string;
  id: string;
  /** The user who made a named canvas, and whose quota it counts against. */
  ownerId?: string | null;
  /** 1 if it was begun before that user drew on it, or if another person has drawn on it since. */
  isShared: number;
  /** Deleting this conversation deletes the canvas and its updates. */
  conversationId: string | null;
  /** The `sequence` of its newest update. */
  version: number;
  /** The bytes of its stored updates. */
  size: number;
  createdAt: number;
}

export interface CanvasUpdateRow {
  agentId: string;
  canvasId: string;
  sequence: number;
  bytes: Uint8Array;
}

/** A clear or a delete whose rows are still being removed. */
export interface ErasureRow {
  conversationId: string;
  agentId: string;
  /** The `clearId` of the rows that it empties. */
  id: string;
  /** 1 for a delete, 0 for a clear. */
  deletes: number;
  /** It removes the files of earlier generations, and the messages up to this offset. */
  historyGeneration: number;
  boundaryOffset: number;
}

/** A user whose data is still being removed. */
export interface UserDeletionRow {
  userId: string;
  /** Tells this deletion from a later one of the same id. */
  id: string;
}

/** The one row by which a hub tells that the store is a copy. */
export interface OriginRow {
  /** See `Store.place`. Null until a hub has served it. */
  place: string | null;
  /** When it was last found to have been restored, or 0. */
  restoredAt: number;
}

/** A title, or a piece of a message, that can be searched. */
export interface PassageRow {
  /** Grows in the order of indexing. */
  id: number;
  conversationId: string;
  /** The message's, or 0 for the title. */
  offset: number;
  messageId: string | null;
  createdAt: number;
  /** What the index knows of it, separated by spaces. */
  terms: string;
  text: string;
}

/** A title or a message that waits to be indexed. */
export interface UnindexedRow extends Pick<PassageRow, "id" | "conversationId" | "offset"> {
  queuedAt: number;
  /** How many of its passages are in the index already. */
  passagesDone: number;
}

/** Work that follows from a commit. It holds no text. */
export interface JobRow {
  id: string;
  kind: "push" | "webhook";
  conversationId: string;
  /** For a push, the subscription's id. For a webhook, the JSON of its event's type, ids and state. */
  target: string;
  createdAt: number;
  dueAt: number;
  tries: number;
}

export interface PushSubscriptionRow {
  /** The SHA-256 of the endpoint. */
  id: string;
  /** The sign-in with which it is deleted. */
  deviceId: string;
  endpoint: string;
  p256dh: string;
  auth: string;
}

/** The one row, whose id is 1. */
export interface PushKeysRow {
  id: number;
  publicKey: string;
  privateKey: string;
}

type Numbered<Row> = Omit<Row, "id"> & { id: Generated<number> };

/** Every table, each after those that it refers to. */
export interface Tables {
  /** `hasWholeReplies` is 1 until the large replies of format 1 have moved to blobs. */
  format: { version: number; hasWholeReplies: number };
  agents: AgentRow;
  leases: LeaseRow;
  conversations: ConversationRow;
  offers: OfferRow;
  credentials: CredentialRow;
  nonces: { id: string; expiresAt: number };
  messages: MessageRow;
  blobs: BlobRow;
  blobSlices: BlobSliceRow;
  patchLog: PatchLogRow;
  sharedLog: SharedLogRow;
  deliveries: DeliveryRow;
  attachments: AttachmentRow;
  canvases: CanvasRow;
  canvasUpdates: CanvasUpdateRow;
  passages: Numbered<PassageRow>;
  unindexed: Numbered<UnindexedRow>;
  jobs: JobRow;
  pushSubscriptions: PushSubscriptionRow;
  pushKeys: PushKeysRow;
  erasures: ErasureRow;
  userDeletions: UserDeletionRow;
  origin: OriginRow;
  /** What a user has stored with an agent. Triggers keep it: see `storage-use.ts`. */
  storageUse: { ownerId: string; agentId: string; bytes: number };
}
