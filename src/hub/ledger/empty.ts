/** Empties sets and maps. `clear` gives even an empty one a new table, which the garbage collector must then move. */
export function empty(...collections: { size: number; clear(): void }[]): void {
  for (const collection of collections) if (collection.size > 0) collection.clear();
}
