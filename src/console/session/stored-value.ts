// What the console keeps in `localStorage`. A browser that blocks site data throws at the mere mention of it.

/** One value that all tabs share. It fits `useSyncExternalStore`. */
export interface StoredValue {
  get(): string | null;
  /** `null` removes it. Where the browser refuses to store it, it lasts as long as the page. */
  set(value: string | null): void;
  /** Calls `onChange` after this tab or another has changed it, and answers how to stop. */
  subscribe(onChange: () => void): () => void;
}

function write(key: string, value: string | null): boolean {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
    return true;
  } catch {
    return false;
  }
}

/** Whether the browser lets the console keep anything. */
export function canStore(): boolean {
  return write("waggle.probe", "x".repeat(200)) && write("waggle.probe", null);
}

/** The value under `key`. */
export function storedValue(key: string): StoredValue {
  const listeners = new Set<() => void>();
  let unstored: string | null = null;
  const tell = (): void => {
    for (const listener of listeners) listener();
  };
  addEventListener("storage", (event) => {
    if (event.key === key || event.key === null) tell();
  });
  return {
    get() {
      try {
        return unstored ?? localStorage.getItem(key);
      } catch {
        return null;
      }
    },
    set(value) {
      unstored = write(key, value) ? null : value;
      tell();
    },
    subscribe(onChange) {
      listeners.add(onChange);
      return () => listeners.delete(onChange);
    },
  };
}
