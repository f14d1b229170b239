import type { ReactNode } from "react";

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:"];
const MAX_SHOWN_LENGTH = 300;

/** A link that someone else has written. Unless it is a full web or mail address, its words and address are just text. */
export function SafeLink({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const url = URL.canParse(href) ? new URL(href) : undefined;
  if (url && SAFE_PROTOCOLS.includes(url.protocol)) {
    return (
      <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  }
  const address = href.slice(0, MAX_SHOWN_LENGTH);
  if (!address || address === children) return children;
  return (
    <>
      {children} <span className="muted">({address === href ? address : `${address}…`})</span>
    </>
  );
}
