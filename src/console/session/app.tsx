import { lazy, type ReactNode, Suspense, useSyncExternalStore } from "react";
import { Problem } from "../controls/action.js";
import { Boundary } from "../controls/boundary.js";
import { Button } from "../controls/button.js";
import { CopyLine } from "../controls/copy-line.js";
import { EmptyState, Loading, NeedsReload } from "../controls/empty-state.js";
import { Workspace } from "../shell/workspace.js";
import { LinkForm } from "./link-form.js";
import { type Session, sessionView } from "./session.js";

const SharePage = lazy(() => import("./share-page.js"));

/** The whole console. */
export function App(): ReactNode {
  const session = useSyncExternalStore(sessionView.subscribe, sessionView.getSnapshot);
  if (session.kind === "starting") return <Loading />;
  if (!("client" in session)) return <main className="room">{withoutAccess(session)}</main>;
  const Page = session.kind === "owner" ? Workspace : SharePage;
  return (
    <Boundary key={session.credential} fallback={<NeedsReload title="Something went wrong" />}>
      <Suspense fallback={<Loading />}>
        <Page client={session.client} />
      </Suspense>
    </Boundary>
  );
}

function withoutAccess(session: Session): ReactNode {
  switch (session.kind) {
    case "signed-out":
      return (
        <EmptyState title="Sign in to Waggle">
          <Problem text={session.reason} />
          <p>Run this where the hub runs, then open the link that it prints.</p>
          <CopyLine text="waggle link" label="Copy command" />
          <LinkForm />
        </EmptyState>
      );
    case "sign-in-failed":
      return (
        <EmptyState title="Signing in did not work">
          <Problem text={session.reason} />
          <Button tone="primary" onClick={session.retry}>
            Try again
          </Button>
        </EmptyState>
      );
    case "storage-blocked":
      return (
        <EmptyState title="This browser blocks site data">
          <p>Waggle keeps your sign-in there. Allow cookies and site data for {location.host}, then reload.</p>
          <Button onClick={() => location.reload()}>Reload</Button>
        </EmptyState>
      );
    case "incomplete-share-link":
      return (
        <EmptyState title="This link is incomplete">
          <p>Part of it was lost on the way. Copy the whole of it, or ask whoever sent it for a new one.</p>
        </EmptyState>
      );
  }
}
