import type { ReactNode } from "react";

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:"];

/** A link that someone else has written. Unless it is a full web or mail address, only its text is shown. */
export function SafeLink({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const url = URL.canParse(href) ? new URL(href) : undefined;
  if (!url || !SAFE_PROTOCOLS.includes(url.protocol)) return children;
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
