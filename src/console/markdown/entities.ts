// Stands in for the package `entities` in the build. Its table of names is large, and browsers have one.

const decoded = new Map<string, string>();

/** The character for one named reference, such as `&amp;`. An unknown name stays as it is. */
export function decodeHTMLStrict(reference: string): string {
  if (!/^&[a-z][a-z\d]*;$/i.test(reference)) return reference;
  if (!decoded.has(reference)) {
    const text = new DOMParser().parseFromString(`<body>${reference}`, "text/html").body.textContent;
    // The browser also takes the start of an unknown name, as in `&notes;`.
    decoded.set(reference, text.length > 2 ? reference : text);
  }
  return decoded.get(reference) ?? reference;
}
