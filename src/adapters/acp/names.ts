// An agent's ids and names, in the form that a hub takes. One that it would refuse must not cost the whole list.

const NAME_LENGTH = 200;
const DESCRIPTION_LENGTH = 500;

export function nameOf(text: string | null | undefined): string {
  return (text ?? "")
    .replace(/[\p{Cc}\s]+/gu, " ")
    .trim()
    .slice(0, NAME_LENGTH)
    .toWellFormed();
}

export function descriptionOf(text: string | null | undefined): string | undefined {
  return text?.slice(0, DESCRIPTION_LENGTH).toWellFormed() || undefined;
}

/** An id goes back to the agent, so it cannot be tidied. This keeps the first item with each id that needs no tidying. */
export function withUsableIds<Item>(items: Item[], idOf: (item: Item) => string): Item[] {
  const seen = new Set<string>();
  return items.filter((item) => {
    const id = idOf(item);
    return id !== "" && id === nameOf(id) && !seen.has(id) && seen.add(id);
  });
}
