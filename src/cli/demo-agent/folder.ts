// The one door through which the example agent reaches files.

import { constants } from "node:fs";
import { open, readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { LIMITS } from "../../protocol/limits.js";
import { isText } from "../text-bytes.js";

const KEY_NAME = /\.(key|pem|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|env)$|^id_(rsa|dsa|ecdsa|ed25519)/i;
const KEY_TEXT = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY|"private_?key"\s*:\s*"[\w+/=-]{40}/i;
/** Listed, but not searched or drawn unless asked for by name. */
const DEPENDENCIES = "node_modules";

/** Something that the example agent will not or cannot do. Its message is a sentence for the person who asked. */
export class Declined extends Error {}

/** A file or a folder that may be shown. */
export interface Entry {
  name: string;
  /** From the root. */
  path: string;
  isFolder: boolean;
  /** Whether a walk goes into it. It follows no link, so it cannot go round in circles. */
  isBranch: boolean;
}

/** A folder without its dotfiles, its keys, the hub's data, and whatever its links lead to outside. */
export class Folder {
  private constructor(
    readonly root: string,
    private readonly dataDir: string,
  ) {}

  static async open(root: string, dataDir: string): Promise<Folder> {
    return new Folder(await realpath(root), await realpath(dataDir));
  }

  /** What is in a folder, by name. */
  async entries(path: string): Promise<Entry[]> {
    const real = await this.#locate(path);
    const entries: Entry[] = [];
    for (const found of await readdir(real, { withFileTypes: true }).catch(explain(path))) {
      const { name } = found;
      const entry = { name, path: join(path, name), isFolder: found.isDirectory() };
      if (this.#objection(join(real, name))) continue;
      if (found.isSymbolicLink()) {
        const target = await this.#locate(entry.path).then(stat, () => undefined);
        if (target) entries.push({ ...entry, isFolder: target.isDirectory(), isBranch: false });
      } else entries.push({ ...entry, isBranch: entry.isFolder && name !== DEPENDENCIES });
    }
    return entries.sort((a, b) => a.name.localeCompare(b.name));
  }

  /** The path of every file in and below a folder that can be read. */
  async *files(path: string): AsyncGenerator<string> {
    for (const entry of await this.entries(path).catch(orElse([]))) {
      if (entry.isBranch) yield* this.files(entry.path);
      else if (!entry.isFolder) yield entry.path;
    }
  }

  /** A text file, with its byte order mark and its line ends as they are. */
  async read(path: string): Promise<string> {
    // Opening a named pipe would otherwise wait for a writer.
    const flags = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;
    const file = await open(await this.#locate(path), flags).catch(explain(path));
    try {
      const info = await file.stat();
      if (!info.isFile()) throw new Declined(`${path} is not a file.`);
      if (info.size > LIMITS.replyBytes)
        throw new Declined(`${path} is larger than a reply's ${LIMITS.replyBytes} bytes.`);
      const bytes = await file.readFile();
      if (!isText(bytes)) throw new Declined(`${path} is binary, or text that is not UTF-8.`);
      const text = bytes.toString();
      if (KEY_TEXT.test(text)) throw new Declined(`${path} holds a private key.`);
      return text;
    } finally {
      await file.close();
    }
  }

  async #locate(path: string): Promise<string> {
    const allowed = (absolute: string): string => {
      const objection = this.#objection(absolute);
      if (objection) throw new Declined(`${path} ${objection}.`);
      return absolute;
    };
    // First by its name, so that the answer does not tell which files exist elsewhere.
    return allowed(await realpath(allowed(resolve(this.root, path))).catch(explain(path)));
  }

  #objection(absolute: string): string | undefined {
    if (!isWithin(this.root, absolute)) return "is outside my folder";
    const names = relative(this.root, absolute).split(sep);
    if (names.some((name) => name.startsWith("."))) return "is hidden, and I leave dotfiles alone";
    if (names.some((name) => KEY_NAME.test(name))) return "looks like a key";
    return isWithin(this.dataDir, absolute) ? "belongs to the hub" : undefined;
  }
}

/** For `catch`: goes on with `fallback` past what is declined. */
export function orElse<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof Declined) return fallback;
    throw error;
  };
}

function isWithin(folder: string, absolute: string): boolean {
  const path = relative(folder, absolute);
  return path.split(sep)[0] !== ".." && !isAbsolute(path);
}

function explain(path: string): (error: NodeJS.ErrnoException) => never {
  return ({ code }) => {
    if (code === "ENOENT") throw new Declined(`${path} does not exist.`);
    throw new Declined(
      code === "ENOTDIR" ? `${path} is not a folder, or not in one.` : `${path} cannot be read (${code}).`,
    );
  };
}
