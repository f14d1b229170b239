// How a conversation's settings, commands and usage change, and how its agent hears of a choice.

import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../../protocol/errors.js";
import {
  type ConversationUpdate,
  type Offer,
  optionOf,
  type Setting,
  type SettingValues,
  type VersionedValues,
  valuesOf,
  withChoices,
} from "../../protocol/settings.js";
import type { Grant } from "../access/person.js";
import type { AgentState } from "../ledger/agent-state.js";
import type { ConversationRow } from "../storage/tables.js";
import { changeConversation } from "./conversations.js";
import { agentOffer, choicesIn, conversationOffer, ownOffer, storeOwnOffer } from "./offers.js";
import { enqueue, enqueueForAll, isPrompt } from "./queue.js";

const quoted = JSON.stringify;
const NAMED_IN_A_REFUSAL = 20;

function listed(names: string[]): string {
  const more = names.length > NAMED_IN_A_REFUSAL ? ", …" : "";
  return names.slice(0, NAMED_IN_A_REFUSAL).join(", ") + more || "none";
}

/** Refuses values that are not offered. Answers the settings that they would leave in a mode that does not ask. */
export function requireOffered(settings: Setting[], values: SettingValues): Setting[] {
  return Object.entries(values).flatMap(([id, value]) => {
    const setting = settings.find((offered) => offered.id === id);
    if (!setting) {
      const ids = listed(settings.map((offered) => offered.id));
      throw new Refusal("invalid_request", `the agent has no setting ${quoted(id)}; it has ${ids}`);
    }
    const option = optionOf(setting, value);
    if (option) return option.skipsApprovals && value !== setting.value ? setting : [];
    const offered = listed(setting.options.map((each) => each.value));
    throw new Refusal("invalid_request", `${quoted(value)} is not offered for ${quoted(id)}; choose from ${offered}`);
  });
}

/** Refuses what this person may not choose. Without a conversation, they are choosing for a new one. */
export async function requireChoosable(
  state: AgentState,
  person: Grant,
  values: SettingValues,
  conversation?: ConversationRow,
): Promise<void> {
  const { settings } = await (conversation ? conversationOffer(state, conversation) : agentOffer(state));
  const unasking = requireOffered(settings, values);
  if (person.owner || person.scopes.includes("skip-approvals")) return;
  // What the agent starts every conversation in is theirs anyway.
  const initial = valuesOf((await agentOffer(state)).settings);
  const barred = unasking.find(({ id }) => initial[id] !== values[id]);
  if (!barred) return;
  const problem = `with ${quoted(values[barred.id])} the agent would not ask, and the token lacks the scope "skip-approvals"`;
  throw new Refusal("forbidden", problem);
}

/** The column that holds `values` and, of the earlier choices, those for settings that still exist. */
function choicesColumn(conversation: ConversationRow, settings: Setting[], values: SettingValues): string {
  const kept = Object.entries(choicesIn(conversation)).filter(([id]) => settings.some((each) => each.id === id));
  return JSON.stringify({ ...Object.fromEntries(kept), ...values });
}

const versioned = (conversation: ConversationRow, settings: Setting[]): VersionedValues => ({
  values: valuesOf(withChoices(settings, choicesIn(conversation))),
  version: conversation.metadataVersion,
});

/** What a prompt carries, if its conversation has settings. */
export async function currentValues(
  state: AgentState,
  conversation: ConversationRow,
): Promise<VersionedValues | undefined> {
  const { settings } = await conversationOffer(state, conversation);
  return settings.length > 0 ? versioned(conversation, settings) : undefined;
}

/** Stores a person's choice, and tells the agent. */
export async function chooseSettings(
  state: AgentState,
  id: string,
  values: SettingValues,
  person: Grant,
): Promise<ConversationRow> {
  const conversation = await state.conversation(id);
  await requireChoosable(state, person, values, conversation);
  const { settings } = await conversationOffer(state, conversation);
  const changed = changeConversation(state, conversation, { settings: choicesColumn(conversation, settings, values) });

  const queue = await state.deliveries();
  // Each holds every value, so an agent that is away needs only the last.
  for (const earlier of queue.of(id)) if (earlier.method === "session/settings") queue.remove(earlier);
  const running = queue.of(id).find((delivery) => isPrompt(delivery) && delivery.readAt !== null);
  const params = { settings: versioned(changed, settings) };
  // Between replies, any process may still have the conversation's session open.
  if (running?.epoch) await enqueue(state, "session/settings", id, { epoch: running.epoch, params });
  else await enqueueForAll(state, "session/settings", id, params);
  return changed;
}

/** Stores what an agent says of a conversation, unless that has been cleared since. With lists, run it alone. */
export async function updateConversation(
  state: AgentState,
  id: string,
  { historyGeneration, values, usage, ...lists }: ConversationUpdate & { historyGeneration: number },
): Promise<VersionedValues> {
  const conversation = await state.conversation(id);
  const [shared, own] = [await agentOffer(state), await ownOffer(state, conversation)];
  if (historyGeneration < conversation.historyGeneration)
    return versioned(conversation, { ...shared, ...own }.settings);

  const offer = { ...shared, ...own, ...lists };
  requireOffered(offer.settings, values ?? {});
  const changes: Partial<ConversationRow> = {};
  if (values) changes.settings = choicesColumn(conversation, offer.settings, values);
  if (usage) changes.usage = JSON.stringify({ ...JSON.parse(conversation.usage ?? "{}"), ...usage });
  if (!isDeepStrictEqual(offer, { ...shared, ...own })) {
    // Most conversations repeat their agent's lists, and need no copy of them.
    const differing = Object.entries(offer).filter(
      ([name, list]) => !isDeepStrictEqual(list, shared[name as keyof Offer]),
    );
    state.write(storeOwnOffer(id, Object.fromEntries(differing)));
    changes.offerVersion = conversation.offerVersion + 1;
  }
  const isSame = Object.entries(changes).every(([name, value]) => conversation[name as keyof typeof changes] === value);
  return versioned(isSame ? conversation : changeConversation(state, conversation, changes), offer.settings);
}
