import { loadAgentKeyPair, serveAgent } from "waggle-harness";

await serveAgent({
  hubUrl: process.env.WAGGLE_URL ?? "http://127.0.0.1:7420",
  enrollToken: process.env.WAGGLE_ENROLL_TOKEN,
  keys: loadAgentKeyPair("echo-agent.key"),
  onPrompt({ text, reply }) {
    reply.appendBody(`You said: ${text}`);
  },
});
