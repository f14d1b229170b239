// What an agent offers in a conversation, and what it says of its use.

/** What a setting can be about, for apps that show these in a way of their own. */
export const SETTING_KINDS = ["mode", "model", "effort"] as const;

/** One value that a setting can take. */
export interface SettingOption {
  value: string;
  name: string;
  description?: string;
  /** With it the agent acts without asking. A user token needs the scope `skip-approvals` to choose it. */
  skipsApprovals?: boolean;
}

/** Something that people choose for a conversation, such as its mode or model. */
export interface Setting {
  id: string;
  name: string;
  description?: string;
  kind?: (typeof SETTING_KINDS)[number];
  /** One of the options. An agent declares the one that holds until someone chooses, and apps read the current one. */
  value: string;
  options: SettingOption[];
}

/** Values of settings, by each setting's id. */
export type SettingValues = Record<string, string>;

/** A slash command. It reaches the agent as the text of a prompt. */
export interface Command {
  /** Without the slash. */
  name: string;
  description?: string;
  /** What to type after it. */
  hint?: string;
}

/** The settings and commands of a conversation, or of an agent's next one. */
export interface Offer {
  settings: Setting[];
  commands: Command[];
}

/** What a conversation has used so far. */
export interface Usage {
  /** The tokens in the model's context. */
  contextUsed?: number;
  /** The tokens that fit in it. */
  contextSize?: number;
  /** `currency` is a code such as `USD`. */
  cost?: { amount: number; currency: string };
}

/** What an agent says of one conversation. What it leaves out stays as it is. */
export interface ConversationUpdate extends Partial<Offer> {
  /** The settings that the agent has changed by itself. */
  values?: SettingValues;
  usage?: Usage;
}

/** The value of every setting, and the conversation's `metadataVersion` at that time. */
export interface VersionedValues {
  values: SettingValues;
  version: number;
}

export const optionOf = (setting: Setting, value: string | undefined): SettingOption | undefined =>
  setting.options.find((option) => option.value === value);

/** Gives each setting the value that was chosen for it, if that is still offered. */
export const withChoices = (settings: readonly Setting[], chosen: SettingValues = {}): Setting[] =>
  settings.map((setting) => ({ ...setting, value: optionOf(setting, chosen[setting.id])?.value ?? setting.value }));

export const valuesOf = (settings: readonly Setting[]): SettingValues =>
  Object.fromEntries(settings.map(({ id, value }) => [id, value]));
