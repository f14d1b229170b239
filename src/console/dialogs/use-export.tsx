import { type ReactNode, useState } from "react";
import type { Client, Conversation } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { Dialog } from "../controls/dialog.js";
import { saveFile } from "../controls/save-file.js";

/** Downloads a conversation as Markdown. `failure` is the dialog that says why it did not work. */
export function useExport(client: Client, { id, title }: Conversation): { save(): void; failure: ReactNode } {
  const { run, isBusy, problem } = useAction();
  const [hasFailed, setFailed] = useState(false);

  async function download(): Promise<void> {
    try {
      saveFile(await client.exportConversation(id), `${title ?? "conversation"}.md`);
      setFailed(false);
    } catch (error) {
      setFailed(true);
      throw error;
    }
  }

  const save = (): void => void run(download);
  const failure = hasFailed && (
    <Dialog title="The export failed" onClose={() => setFailed(false)}>
      {isBusy ? <p className="muted">Trying again…</p> : <Problem text={problem} />}
      <footer>
        <Button tone="primary" disabled={isBusy} onClick={save}>
          Try again
        </Button>
      </footer>
    </Dialog>
  );
  return { save, failure };
}
