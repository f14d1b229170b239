/** Pads `pane` by what an on-screen keyboard covers of it. Safari does not shrink the page for one. Returns the undo. */
export function stayAboveKeyboard(pane: HTMLElement): () => void {
  const viewport = window.visualViewport;
  const life = new AbortController();
  const pad = (): void => {
    if (!viewport) return;
    // Pinching also shrinks the visual viewport.
    const isZoomed = Math.abs(viewport.scale - 1) > 0.01;
    const covered = pane.getBoundingClientRect().bottom - viewport.offsetTop - viewport.height;
    pane.style.paddingBottom = isZoomed || covered < 1 ? "" : `${covered}px`;
  };
  for (const type of ["resize", "scroll"]) viewport?.addEventListener(type, pad, { signal: life.signal });
  pad();
  return () => life.abort();
}
