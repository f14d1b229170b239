import type { SettingValues } from "../../client/index.js";
import { lastChoices } from "../session/session.js";

/** What this browser last started on a host. */
export interface LastChoice {
  folder?: string;
  agent?: string;
  /** What was chosen for each coding agent. */
  settings?: [agent: string, values: SettingValues][];
}

function readAll(): Record<string, LastChoice> {
  try {
    return Object(JSON.parse(lastChoices.get() ?? "{}"));
  } catch {
    return {};
  }
}

export const readLastChoice = (hostId: string): LastChoice => readAll()[hostId] ?? {};

export function keepLastChoice(hostId: string, choice: LastChoice): void {
  lastChoices.set(JSON.stringify({ ...readAll(), [hostId]: choice }));
}
