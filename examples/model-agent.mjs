// An agent on any OpenAI-compatible server, with the conversation's history, its attachments and one tool.
// A reply goes on after a crash or a deploy.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import { addShape, loadAgentKeyPair, serveAgent } from "waggle-harness";
import { callStored, streamToReply } from "waggle-harness/ai-sdk";
import { z } from "zod";

const { OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey, OPENAI_MODEL: modelId } = process.env;
if (!baseURL || !modelId) throw new Error("set OPENAI_BASE_URL (as in http://127.0.0.1:11434/v1) and OPENAI_MODEL");
const model = createOpenAICompatible({ name: "model", baseURL, apiKey })(modelId);

async function answer(prompt) {
  const pinNote = tool({
    description: "Pins a note to the canvas that the user sees.",
    inputSchema: z.object({ text: z.string() }),
    async execute({ text }, { toolCallId }) {
      // A process that resumes the reply must know that this call has begun.
      await callStored(prompt, toolCallId);
      const canvas = await prompt.canvas();
      const id = addShape(canvas.doc, { text });
      // A stored result says that the work is done, so the note must be stored first.
      await canvas.flush();
      return id;
    },
  });
  // After a crash the messages end with the reply so far and its tools' results, so no finished tool runs again.
  const generate = (messages) =>
    streamText({ model, messages, tools: { pinNote }, stopWhen: stepCountIs(10), abortSignal: prompt.signal });
  await streamToReply(prompt, generate, { limit: 40 });
}

const agent = await serveAgent({
  hubUrl: process.env.WAGGLE_URL ?? "http://127.0.0.1:7420",
  enrollToken: process.env.WAGGLE_ENROLL_TOKEN,
  keys: loadAgentKeyPair("model-agent.key"),
  onPrompt: answer,
  onResume: answer,
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => agent.stop());
