// Which of an agent's modes ask before they change anything. ACP does not say, so this knows the common agents by name.

import type { Setting } from "../../harness/index.js";

/** The modes that ask, or that refuse instead. Any other is taken to act on its own. */
const ASKING_MODES = ["default", "ask", "read-only", "plan", "dontAsk"];

/** The mode that each agent starts in when nobody has chosen one, and the mode that takes its place. */
const REPLACED_DEFAULTS: Record<string, Record<string, string>> = {
  "@agentclientprotocol/claude-agent-acp": { auto: "default" },
  "@agentclientprotocol/codex-acp": { agent: "read-only" },
  "qwen-code": { auto: "default" },
  OpenCode: { build: "ask" },
};

export function skipsApprovals(agentName: string | undefined, mode: string): boolean {
  // OpenCode's plan mode refuses edits, but runs commands unasked.
  return !ASKING_MODES.includes(mode) || (agentName === "OpenCode" && mode === "plan");
}

/** The mode of new conversations. One that differs from the agent's own default was chosen in its settings, and stays. */
export function startingMode(
  agentName: string | undefined,
  modes: Setting | undefined,
  chosen?: string,
): string | undefined {
  const offered = modes?.options.map(({ value }) => value) ?? [];
  if (chosen !== undefined && !offered.includes(chosen)) {
    const others = offered.length > 0 ? `its modes are ${offered.join(", ")}` : "it has no modes";
    throw new RangeError(`the coding agent has no mode ${JSON.stringify(chosen)}; ${others}`);
  }
  const asking = REPLACED_DEFAULTS[agentName ?? ""]?.[modes?.value ?? ""];
  return chosen ?? offered.find((mode) => mode === asking) ?? modes?.value;
}
