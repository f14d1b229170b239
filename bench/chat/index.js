// A chat contender's `start(options)` answers `{parts, open}`. `parts` names its server processes. `open(viewers)`
// starts a reply for each viewer, connects the two, and answers the writers: `{write(chunk), end(): Promise}`.

const VARIANTS = {
  "waggle-agents": ["waggle", { agentEach: true }],
  "waggle-slow-fsync": ["waggle", { slowFsync: true }],
  "waggle-agents-slow-fsync": ["waggle", { agentEach: true, slowFsync: true }],
  "rust-lean-slow-fsync": ["rust-lean", { slowFsync: true }],
  "waggle-postgres": ["waggle", { nodes: 1 }],
  "waggle-postgres-2": ["waggle", { nodes: 2 }],
  "resumable-sse": ["resumable", { sse: true }],
};

export async function startChat(contender, options) {
  const [file, variant] = VARIANTS[contender] ?? [contender];
  const { start } = await import(`./${file}.js`);
  return start({ ...options, ...variant });
}
