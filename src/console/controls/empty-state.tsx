import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./button.js";

/** Waggle's mark and name. */
export function Brand(): ReactNode {
  return (
    <span className="brand">
      <img src="/icon.svg" alt="" /> Waggle
    </span>
  );
}

/** Fills a place that has nothing else to show, and says what to do next. */
export function EmptyState({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty-state">
      <img src="/icon.svg" alt="" />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Fills a place whose content is on its way. */
export function Loading(): ReactNode {
  return (
    <div className="empty-state late" role="status" aria-label="Loading">
      <LoaderCircle className="spin muted" />
    </div>
  );
}

/** Stands in for a part of the console that could not be loaded or drawn. */
export function NeedsReload({ title }: { title: string }): ReactNode {
  return (
    <EmptyState title={title}>
      <p>The connection may have dropped, or the hub may have been updated. Nothing that it has stored is lost.</p>
      <Button onClick={() => location.reload()}>Reload</Button>
    </EmptyState>
  );
}
