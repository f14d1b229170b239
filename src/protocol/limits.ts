const KiB = 1024;
const MiB = 1024 * KiB;

/** Every limit that a hub enforces, with its default. `startHub({ limits })` overrides any of them. */
export const LIMITS = {
  /** A request that carries neither a message, a patch nor a file. */
  requestBytes: 256 * KiB,
  /** A request that carries a prompt, a message or an approval. */
  messageRequestBytes: 8 * MiB,
  /** A request that carries patches. */
  patchRequestBytes: 64 * MiB,
  /** All requests and answers in memory that are larger than `requestBytes`, together. */
  transferBytes: 128 * MiB,
  /** What has arrived of all such requests. It stays on disk until a request is whole. */
  uploadDiskBytes: 2048 * MiB,
  /** For how long the body of a request may stop coming, or an answer stay unread. */
  transferSilenceMs: 60_000,
  /** Levels of arrays and objects in a request or a part. */
  jsonDepth: 64,
  /** Values in a request or a part. A few bytes of JSON can take a hundred once parsed. */
  jsonValues: 1_000_000,
  /** Characters in an id, a key, a name or a title. */
  nameLength: 256,
  /** The JSON of a token's claims. Each prompt that waits or runs holds a copy. */
  claimsBytes: 4 * KiB,
  /** The JSON of a prompt's context, and of a message's metadata. */
  contextBytes: 64 * KiB,
  metadataBytes: 16 * KiB,
  promptBytes: 4 * MiB,
  replyBytes: 32 * MiB,
  replyParts: 20_000,
  /** The JSON text of all parts of one reply. */
  replyPartsBytes: 32 * MiB,
  /** Characters in the JSON text of all approvals and questions of one reply. */
  replyApprovalsLength: 8 * MiB,
  /** Characters in the content, approvals and steering prompts of one agent's streaming replies together. */
  streamingLengthPerAgent: 16 * MiB,
  patchesPerBatch: 4096,
  attachmentBytes: 20 * MiB,
  attachmentsPerPrompt: 20,
  /** All that is stored for one user: conversations, messages, files and canvases. The hub's owner has no quota. */
  userStorageBytes: 1024 * MiB,
  /** Edits and regenerations of one conversation since its last clear. */
  editsPerConversation: 2000,
  /** Prompts of one conversation that wait or run. */
  queuedPromptsPerConversation: 100,
  /** Prompts of one agent that wait or run. */
  queuedPromptsPerAgent: 20_000,
  /** Clears and deletions that an agent has yet to hear of. Only those past this count as waiting prompts. */
  queuedClearsPerAgent: 200_000,
  /** Processes that serve one agent, or are away or draining. */
  leasesPerAgent: 1000,
  /** Requests that wait for one agent's next commit. */
  queuedRequestsPerAgent: 20_000,
  /** A request in which an agent declares settings and commands. */
  offerBytes: 1 * MiB,
  /** How long the hub waits for an agent to answer one of its requests. */
  agentRequestMs: 30_000,
  /** One such answer. */
  agentAnswerBytes: 8 * MiB,
  /** Such requests that one user has open with one agent, on one node. */
  agentRequestsPerUser: 8,
  /** Webhooks that wait for their receiver. Past it, the oldest are dropped. */
  webhookBacklog: 100_000,
  pageSize: 200,
  /** A page of history ends early at this size, but always holds one message. */
  pageBytes: 8 * MiB,
  /** Sustained rate of one user token, share link or console sign-in; five seconds' worth may come at once. */
  userRequestsPerSecond: 200,
  /** The same for the admin key and for one agent. */
  trustedRequestsPerSecond: 20_000,
  /** The same for one address, counting only its requests without a valid credential. */
  anonymousRequestsPerSecond: 50,
  /** Requests of one user that are being served. */
  requestsPerUser: 4096,
  /** Sockets that have not yet shown a credential. */
  anonymousSockets: 2048,
  /** How long such a socket may stay silent. */
  authTimeoutMs: 10_000,
  socketsPerCredential: 2048,
  socketsPerUser: 12_500,
  sockets: 50_000,
  /** Unsent bytes after which a viewer counts as too slow. */
  viewerBacklogBytes: 4 * MiB,
  /** One frame of Centrifuge commands. */
  commandBytes: 64 * KiB,
  subscriptionsPerSocket: 4096,
  canvasFrameBytes: 32 * MiB,
  canvasBytes: 32 * MiB,
  /** The Yjs items of a canvas. A note has nine, and each takes a peer some 400 bytes of memory. */
  canvasItems: 2_000_000,
  canvasAwarenessBytes: 64 * KiB,
  canvasesPerAgent: 100_000,
  canvasesPerSocket: 4096,
  terminalFrameBytes: 1 * MiB,
  terminalScrollbackLines: 5000,
  /** Columns, and also rows. */
  terminalSize: 1000,
};

/** The limits of one hub. */
export type Limits = typeof LIMITS;
