import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from "react";

/** This close to the end still counts as being there. */
const END_SLACK_PX = 4;
/** Scrolling down to within this distance follows again: the end of a stream is a moving target. */
const CATCH_UP_PX = 80;
const CLOSED_FOLD = "[aria-expanded=false], details:not([open]) > summary";

interface Follow {
  scroller: RefObject<HTMLDivElement | null>;
  isFollowing: boolean;
  toEnd(): void;
  /** Stops following, as if the reader had scrolled up. */
  hold(): void;
}

/** Keeps a scroller at its end while its one child grows, until the reader scrolls up or opens a fold. */
export function useFollow(): Follow {
  const scroller = useRef<HTMLDivElement>(null);
  const [isFollowing, setFollowing] = useState(true);
  const state = useRef({ isFollowing: true, top: 0 });

  const follow = useCallback((isOn: boolean) => {
    const element = scroller.current as HTMLDivElement;
    state.current.isFollowing = isOn;
    setFollowing(isOn);
    // The browser's own anchoring holds a reader's place, but at the end it would look like scrolling up.
    element.style.overflowAnchor = isOn ? "none" : "auto";
    if (isOn) element.scrollTop = element.scrollHeight;
    state.current.top = element.scrollTop;
  }, []);

  useLayoutEffect(() => {
    const element = scroller.current as HTMLDivElement;
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    function onScroll(): void {
      const { scrollTop, scrollHeight, clientHeight } = element;
      const distance = scrollHeight - clientHeight - scrollTop;
      const moved = scrollTop - state.current.top;
      state.current.top = scrollTop;
      if (moved < 0 && distance > END_SLACK_PX) follow(false);
      else if (!state.current.isFollowing && distance <= (moved > 0 ? CATCH_UP_PX : 0)) follow(true);
    }
    // What a fold opens would otherwise push the fold itself up and out of view.
    function onClick({ target }: Event): void {
      if (!(target as Element).closest(CLOSED_FOLD)) return;
      follow(false);
      // It follows again if the end is still in view.
      requestAnimationFrame(() => element.isConnected && onScroll());
    }
    const observer = new ResizeObserver(() => {
      if (state.current.isFollowing) follow(true);
      else if (element.scrollHeight <= element.clientHeight && element.clientHeight > 0) follow(true);
    });
    element.addEventListener("scroll", onScroll, options);
    // A wheel scrolls by degrees, and a fast stream would take each of them back.
    element.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && element.scrollTop > 0 && follow(false), options);
    element.addEventListener("click", onClick, options);
    observer.observe(element);
    observer.observe(element.firstElementChild as Element);
    follow(true);
    return () => {
      listening.abort();
      observer.disconnect();
    };
  }, [follow]);

  return { scroller, isFollowing, toEnd: useCallback(() => follow(true), [follow]), hold: () => follow(false) };
}
