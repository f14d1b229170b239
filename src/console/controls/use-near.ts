import { type RefCallback, useCallback, useState } from "react";

/** Tells `onChange` whether `element` is on the screen or close to it, and answers how to stop. */
export function watchNearness(element: Element, onChange: (isNear: boolean) => void): () => void {
  const observer = new IntersectionObserver((entries) => onChange(entries.at(-1)?.isIntersecting === true), {
    root: element.closest(".scroller"),
    rootMargin: "600px",
  });
  observer.observe(element);
  return () => observer.disconnect();
}

/** Whether the element that takes the ref has ever come near the screen. Costly work waits for that. */
export function useNear(isNearAtFirst = false): [boolean, RefCallback<Element>] {
  const [isNear, setNear] = useState(isNearAtFirst);
  const ref = useCallback(
    (element: Element | null) => (isNear || !element ? undefined : watchNearness(element, setNear)),
    [isNear],
  );
  return [isNear, ref];
}
