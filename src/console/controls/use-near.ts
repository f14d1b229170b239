import { type RefCallback, useCallback, useState } from "react";

/** Whether the element that takes the ref has ever come near the screen. Costly work waits for that. */
export function useNear(isNearAtFirst = false): [boolean, RefCallback<Element>] {
  const [isNear, setNear] = useState(isNearAtFirst);
  const ref = useCallback(
    (element: Element | null) => {
      if (isNear || !element) return;
      const observer = new IntersectionObserver(
        (entries) => entries.some((entry) => entry.isIntersecting) && setNear(true),
        { root: element.closest(".scroller"), rootMargin: "1500px" },
      );
      observer.observe(element);
      return () => observer.disconnect();
    },
    [isNear],
  );
  return [isNear, ref];
}
