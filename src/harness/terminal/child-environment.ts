/**
 * The environment for a process that an agent starts: this process's own, without the `WAGGLE_*` variables, which
 * may hold secrets. `extra` adds to it, and removes what it sets to `undefined`.
 */
export function childEnvironment(extra: Record<string, string | undefined> = {}): Record<string, string> {
  const inherited = Object.entries(process.env).filter(([name]) => !/^WAGGLE_/i.test(name));
  const all = Object.entries({ ...Object.fromEntries(inherited), ...extra });
  return Object.fromEntries(all.filter((entry): entry is [string, string] => entry[1] !== undefined));
}
