import { Link } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Client, Share } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { Dialog } from "../controls/dialog.js";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Makes and revokes the links by which others watch a conversation. */
export function Sharing(props: { client: Client; conversationId: string; onClose(): void }): ReactNode {
  const { client, conversationId, onClose } = props;
  const [shares, setShares] = useState<(Share & { url?: string })[]>([]);
  const { run, isBusy, problem } = useAction();
  useEffect(() => void run(() => client.listShares(conversationId).then(setShares)), [run, client, conversationId]);

  async function create(): Promise<void> {
    setShares([...shares, await client.createShare(conversationId)]);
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
      {shares.map(({ id, createdAt, url }) => (
        <div key={id}>
          <div className="row">
            <Link className="muted" />
            <span className="grow">Link of {DATE.format(new Date(createdAt))}</span>
            <Button tone="quiet" disabled={isBusy} onClick={() => run(() => revoke(id))}>
              Revoke
            </Button>
          </div>
          {url && <CopyLine text={url} label="Copy link" />}
        </div>
      ))}
      <Problem text={problem} />
      <footer className="row">
        <span className="grow muted">{shares.some(({ url }) => url) && "Copy it now: it is shown only once."}</span>
        <Button tone="primary" disabled={isBusy} onClick={() => run(create)}>
          Create a link
        </Button>
      </footer>
    </Dialog>
  );
}
