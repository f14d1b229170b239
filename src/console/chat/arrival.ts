// Brings into view what a search result or a notification has led to.

const MARK_MS = 2500;

/** A prompt that a reply has taken has no place of its own, so the message before it stands in. */
export function showMessage(scroller: HTMLElement, offset: number, hold: () => void): void {
  const messages = [...scroller.querySelectorAll<HTMLElement>("[data-offset]")];
  const message = messages.findLast(({ dataset }) => Number(dataset.offset) <= offset);
  if (!message) return;
  hold();
  message.scrollIntoView({ block: "start" });
  const marked = { background: "var(--accent-soft)", boxShadow: "0 0 0 8px var(--accent-soft)", borderRadius: "4px" };
  message.animate([marked, { ...marked, offset: 0.7 }, {}], MARK_MS);
}

/** Waits for the card, which may still be loading its call. Answers how to stop waiting. */
export function showApproval(scroller: HTMLElement, hold: () => void): () => void {
  function look(): void {
    const card = scroller.querySelector(".approval[data-state=pending]");
    if (!card) return;
    observer.disconnect();
    // At the end it is in view already, and the transcript goes on following.
    const fromEnd = scroller.scrollHeight - scroller.scrollTop - topOf(card) + topOf(scroller);
    if (fromEnd <= scroller.clientHeight) return;
    hold();
    card.scrollIntoView({ block: "start" });
  }
  const observer = new MutationObserver(look);
  observer.observe(scroller, { childList: true, subtree: true });
  look();
  return () => observer.disconnect();
}

const topOf = (element: Element): number => element.getBoundingClientRect().top;
