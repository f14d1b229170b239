import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, type RefObject, useEffect, useState } from "react";
import type { Message } from "../../client/index.js";
import { Button } from "../controls/button.js";

/** A card that shows less than this is as good as out of view. */
const EDGE_PX = 24;

interface ApprovalSignProps {
  scroller: RefObject<HTMLElement | null>;
  messages: readonly Message[];
  /** Called before it scrolls to the approval. */
  onLeave(): void;
}

/** Leads to an approval that waits out of view. */
export function ApprovalSign({ scroller, messages, onLeave }: ApprovalSignProps): ReactNode {
  const [unseen, setUnseen] = useState<{ card: HTMLElement; isAbove: boolean }>();
  const pendingIds = messages
    .flatMap(({ id, approvals }) => approvals.filter(({ state }) => state === "pending").map((each) => id + each.id))
    .join();

  useEffect(() => {
    const root = scroller.current;
    if (!root || !pendingIds) return;
    const cards = [...root.querySelectorAll<HTMLElement>(".approval[data-state=pending]")];
    function look(): void {
      const view = (root as HTMLElement).getBoundingClientRect();
      const isAbove = (card: HTMLElement): boolean => card.getBoundingClientRect().bottom < view.top + EDGE_PX;
      const card = cards.find((card) => isAbove(card) || card.getBoundingClientRect().top > view.bottom - EDGE_PX);
      setUnseen(card && { card, isAbove: isAbove(card) });
    }
    const observer = new IntersectionObserver(look, { root, rootMargin: `-${EDGE_PX}px 0px` });
    for (const card of cards) observer.observe(card);
    // A jump from one side of a card to the other crosses no edge.
    root.addEventListener("scroll", look, { passive: true });
    return () => {
      observer.disconnect();
      root.removeEventListener("scroll", look);
      setUnseen(undefined);
    };
  }, [scroller, pendingIds]);

  if (!unseen) return null;
  return (
    <Button
      tone="primary"
      onClick={() => {
        onLeave();
        unseen.card.scrollIntoView({ block: "start" });
        unseen.card.focus({ preventScroll: true });
      }}
    >
      {unseen.isAbove ? <ArrowUp /> : <ArrowDown />}{" "}
      {unseen.card.ariaLabel === "Question" ? "Answer needed" : "Approval needed"}
    </Button>
  );
}
