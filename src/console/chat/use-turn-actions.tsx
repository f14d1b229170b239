import { type ReactNode, useMemo, useState } from "react";
import type { Client, ConversationView, Message } from "../../client/index.js";
import { Ask } from "../controls/dialog.js";
import { lazyDialog } from "../dialogs/lazy-dialog.js";
import type { TurnActions } from "./chat-context.js";

const EditPrompt = lazyDialog(() => import("../dialogs/edit-prompt.js"));
const Versions = lazyDialog(() => import("../dialogs/versions.js"));

/** The dialog stands outside the transcript, so that an edit from another device does not take what is being typed. */
export function useTurnActions(
  client: Client,
  view: ConversationView | undefined,
  mayEdit: boolean,
): [actions: TurnActions, dialog: ReactNode] {
  const [dialog, setDialog] = useState<ReactNode>();
  const actions = useMemo((): TurnActions => {
    const onClose = (): void => setDialog(undefined);
    const showVersions = (prompt: Message): void =>
      setDialog(<Versions key={prompt.id} prompt={prompt} onClose={onClose} />);
    if (!mayEdit) return { showVersions };
    return {
      showVersions,
      async edit(prompt) {
        const whole = prompt.omitted ? await client.getMessage(prompt.conversationId, prompt.id) : prompt;
        setDialog(<EditPrompt prompt={whole} onClose={onClose} />);
      },
      async regenerate({ conversationId, id }) {
        const send = (): Promise<unknown> => client.regenerate(conversationId, id);
        if (view?.getSnapshot().messages.at(-1)?.id === id) return void (await send());
        setDialog(
          <Ask title="Regenerate this reply?" verb="Regenerate" onSubmit={send} onClose={onClose}>
            <p>
              This reply and everything after it leave the conversation. You can still read them as an earlier version.
            </p>
          </Ask>,
        );
      },
    };
  }, [client, view, mayEdit]);
  return [actions, dialog];
}
