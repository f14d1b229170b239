import { useEffect, useMemo, useState } from "react";
import { type Client, type Offer, type SettingValues, withChoices } from "../../client/index.js";
import { useView } from "../controls/use-view.js";
import { keepDraftSettings, readDraftSettings } from "./draft.js";
import type { Outbox } from "./outbox.js";

const NOTHING: Offer = { settings: [], commands: [] };

/** The settings and commands of a conversation, or of an agent's next one, whose choices wait in this tab. */
export function useOffer(
  client: Client,
  outbox: Outbox,
  agentId: string | undefined,
  conversationId: string,
): Offer & { choose(values: SettingValues): Promise<unknown> } {
  const view = useMemo(() => {
    if (!agentId) return undefined;
    return conversationId ? client.watchOffer(conversationId) : client.watchAgentOffer(agentId);
  }, [client, agentId, conversationId]);
  const snapshot = useView(view);
  // What the new conversation showed stays while it loads under its own id.
  const [offer, setOffer] = useState(NOTHING);
  if (snapshot?.status === "ready" && snapshot !== offer) setOffer(snapshot);
  const [drafted, setDrafted] = useState(() => (conversationId || !agentId ? {} : readDraftSettings(agentId)));
  const isDraft = !conversationId || snapshot?.status !== "ready";
  const settings = isDraft ? withChoices(offer.settings, drafted) : offer.settings;

  // The first prompt must go out with what is shown, and the agent may have stopped offering a choice.
  useEffect(() => {
    if (conversationId || !agentId || offer === NOTHING) return;
    const shown = withChoices(offer.settings, drafted).filter(({ id, value }) => drafted[id] === value);
    keepDraftSettings(agentId, Object.fromEntries(shown.map(({ id, value }) => [id, value])));
  }, [agentId, conversationId, offer, drafted]);

  async function choose(values: SettingValues): Promise<unknown> {
    if (conversationId) return client.chooseSettings(conversationId, values);
    if (agentId) outbox.forgetNextConversation(agentId);
    return setDrafted({ ...drafted, ...values });
  }

  return { settings, commands: offer.commands, choose };
}
