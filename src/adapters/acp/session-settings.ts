// A session's mode, model and other settings. Older agents have `modes` and `models` in place of `configOptions`.

import type { NewSessionResponse, SessionConfigOption, SessionUpdate } from "@agentclientprotocol/sdk";
import type { Setting, SettingValues } from "../../harness/index.js";
import type { AgentConnection } from "./connection.js";
import { skipsApprovals } from "./modes.js";
import { descriptionOf, nameOf, withUsableIds } from "./names.js";

const MAX_SETTINGS = 32;
const KINDS: Record<string, Setting["kind"]> = { mode: "mode", model: "model", thought_level: "effort" };
/** The settings that matter most come first. */
const ORDER = ["mode", "model", "effort", undefined];
const OFF_AND_ON = [
  { value: "off", name: "Off" },
  { value: "on", name: "On" },
];

interface Named {
  name: string;
  description?: string | null;
}

/** What an agent answers when it opens a session. */
export type OpenedSession = Pick<NewSessionResponse, "modes" | "configOptions"> & {
  models?: {
    currentModelId: string;
    availableModels: (Named & { modelId: string; _meta?: { contextLimit?: number } })[];
  } | null;
};

type Option = SessionConfigOption & { method?: "session/set_mode" | "session/set_model" };

export class SessionSettings {
  #sessionId = "";
  #options: Option[] = [];
  #models: OpenedSession["models"];

  constructor(private readonly connection: AgentConnection) {}

  open(sessionId: string, opened: OpenedSession): void {
    this.#sessionId = sessionId;
    this.#models = opened.models;
    this.#options = withOlderForms(opened.configOptions ?? [], olderForms(opened));
  }

  get list(): Setting[] {
    const settings = this.#options.flatMap((option) => settingOf(option, this.connection.agentName) ?? []);
    settings.sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
    return withUsableIds(settings, ({ id }) => id).slice(0, MAX_SETTINGS);
  }

  get values(): SettingValues {
    return Object.fromEntries(this.list.map(({ id, value }) => [id, value]));
  }

  /** Qwen gives this with its models, and not with its usage. */
  get contextSize(): number | undefined {
    const current = this.#options.find(({ category }) => category === "model")?.currentValue;
    return this.#models?.availableModels.find(({ modelId }) => modelId === current)?._meta?.contextLimit;
  }

  /** A sentence for each setting that no longer has its earlier value. */
  changesSince(earlier: SettingValues): string[] {
    return this.list
      .filter(({ id, value }) => earlier[id] !== value)
      .map(({ name, value, options }) => `${name} is now ${options.find((option) => option.value === value)?.name}.`);
  }

  update(update: SessionUpdate): void {
    if (update.sessionUpdate === "config_option_update") this.#replace(update.configOptions);
    if (update.sessionUpdate !== "current_mode_update") return;
    const mode = this.#options.find(({ category }) => category === "mode");
    if (mode) mode.currentValue = update.currentModeId;
  }

  /** Does nothing unless the value is offered, and is not the current one. */
  async set(id: string, value: string | undefined): Promise<void> {
    const { connection } = this;
    const sessionId = this.#sessionId;
    const setting = this.list.find((candidate) => candidate.id === id);
    const option = this.#options.find((candidate) => candidate.id === id);
    const chosen = setting?.options.find((offered) => offered.value === value)?.value;
    if (!option || chosen === undefined || chosen === setting?.value) return;
    if (option.method) {
      const key = option.method === "session/set_mode" ? "modeId" : "modelId";
      await connection.extension(option.method, { sessionId, [key]: chosen });
      option.currentValue = chosen;
      return;
    }
    const change = option.type === "boolean" ? { type: option.type, value: chosen === "on" } : { value: chosen };
    const answer = await connection.request("session/set_config_option", { sessionId, configId: id, ...change });
    this.#replace(answer.configOptions);
  }

  #replace(options: SessionConfigOption[]): void {
    this.#options = withOlderForms(
      options,
      this.#options.filter(({ method }) => method),
    );
  }
}

function withOlderForms(options: Option[], older: Option[]): Option[] {
  return [...options, ...older.filter(({ category }) => !options.some((option) => option.category === category))];
}

function olderForms({ modes, models }: OpenedSession): Option[] {
  const options: Option[] = [];
  if (modes) {
    options.push({
      ...{ id: "mode", name: "Mode", category: "mode", type: "select", method: "session/set_mode" },
      currentValue: modes.currentModeId,
      options: modes.availableModes.map((mode) => ({ ...mode, value: mode.id })),
    });
  }
  if (models) {
    options.push({
      ...{ id: "model", name: "Model", category: "model", type: "select", method: "session/set_model" },
      currentValue: models.currentModelId,
      options: models.availableModels.map((model) => ({ ...model, value: model.modelId })),
    });
  }
  return options;
}

function settingOf(option: Option, agentName: string | undefined): Setting | undefined {
  const kind = KINDS[option.category ?? ""];
  const about = { id: option.id, kind, ...labelOf(option, option.id) };
  if (option.type === "boolean") return { ...about, value: option.currentValue ? "on" : "off", options: OFF_AND_ON };
  if (option.type !== "select") return undefined;
  const { currentValue } = option;
  const listed = option.options.flatMap((item) => ("group" in item ? item.options : [item]));
  // An agent's own settings can name a value that it does not list.
  const usable = withUsableIds([...listed, { value: currentValue, name: currentValue }], ({ value }) => value);
  if (!usable.some(({ value }) => value === currentValue)) return undefined;
  const options = usable.map((choice) => ({
    value: choice.value,
    ...labelOf(choice, choice.value),
    ...(kind === "mode" && skipsApprovals(agentName, choice.value) && { skipsApprovals: true }),
  }));
  return { ...about, value: currentValue, options };
}

function labelOf({ name, description }: Named, id: string): Pick<Setting, "name" | "description"> {
  return { name: nameOf(name) || id, description: descriptionOf(description) };
}
