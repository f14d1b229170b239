const KEEP_MS = 60_000;

/** Hands bytes to the browser as a download. */
export function saveFile(bytes: Blob, name: string): void {
  // A blob's URL has the console's origin, so it must never have a type that a browser would show as a page.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}
