import { type ReactNode, useSyncExternalStore } from "react";
import { Problem } from "../controls/action.js";
import { Boundary } from "../controls/boundary.js";
import { CopyLine } from "../controls/copy-line.js";
import { EmptyState, Loading, NeedsReload } from "../controls/empty-state.js";
import { Workspace } from "../shell/workspace.js";
import { sessionView } from "./session.js";
import { SharePage } from "./share-page.js";

/** The whole console. */
export function App(): ReactNode {
  const session = useSyncExternalStore(sessionView.subscribe, sessionView.getSnapshot);
  if (session.kind === "starting") return <Loading />;
  if (session.kind === "signed-out") return <SignedOut reason={session.reason} />;
  const Page = session.kind === "owner" ? Workspace : SharePage;
  return (
    <Boundary key={session.credential} fallback={<NeedsReload title="Something went wrong" />}>
      <Page client={session.client} />
    </Boundary>
  );
}

function SignedOut({ reason }: { reason?: string }): ReactNode {
  return (
    <main className="room">
      <EmptyState title="Sign in to Waggle">
        <Problem text={reason} />
        <p>Run this where the hub runs, then open the link that it prints.</p>
        <CopyLine text="waggle link" label="Copy command" />
      </EmptyState>
    </main>
  );
}
