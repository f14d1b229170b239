import { Link } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Client, Share } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { Dialog } from "../controls/dialog.js";
import { dateText } from "./date-text.js";
import { NameField } from "./name-field.js";
import "./sharing.css";

/** Makes and revokes the links by which others watch a conversation. */
export default function Sharing(props: { client: Client; conversationId: string; onClose(): void }): ReactNode {
  const { client, conversationId, onClose } = props;
  const [shares, setShares] = useState<(Share & { url?: string })[]>([]);
  const [name, setName] = useState("");
  const { run, isBusy, problem } = useAction();
  useEffect(() => void run(() => client.listShares(conversationId).then(setShares)), [run, client, conversationId]);

  async function create(): Promise<void> {
    setShares([...shares, await client.createShare(conversationId, { name: name.trim() || undefined })]);
    setName("");
  }

  async function revoke(id: string): Promise<void> {
    await client.revokeShare(conversationId, id);
    setShares(shares.filter((share) => share.id !== id));
  }

  return (
    <Dialog title="Share this conversation" onClose={onClose}>
      <p className="muted">
        Anyone with a link can watch this conversation and open its files. They cannot write, answer approvals, or see
        anything else.
      </p>
      {shares.map(({ id, name = "Link", createdAt, url }) => (
        <div key={id} className="share">
          <div className="row">
            <Link className="muted" />
            <span className="grow">
              <bdi>{name}</bdi>
              <time className="muted" dateTime={createdAt}>
                {dateText(createdAt)}
              </time>
            </span>
            <Button tone="quiet" disabled={isBusy} onClick={() => run(() => revoke(id))}>
              Revoke
            </Button>
          </div>
          {url && <CopyLine text={url} label="Copy link" />}
        </div>
      ))}
      {shares.some(({ url }) => url) && <p className="muted">Copy a new link now: it is shown only once.</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void run(create);
        }}
      >
        <NameField
          label="Name of a new link (optional)"
          placeholder="Design review"
          required={false}
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
        <Problem text={problem} />
        <footer>
          <Button type="submit" tone="primary" disabled={isBusy}>
            Create a link
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
