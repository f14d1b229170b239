import { createHash } from "node:crypto";
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { CHANGE_STAGES, type ChangedFile, MAX_LISTED_FILES, type SentChanges } from "../../protocol/changes.js";
import { type Comparison, compare, fieldsOf, type RawChange, readRaw, type Subject } from "./comparison.js";
import { git } from "./git.js";

const KINDS: Record<string, ChangedFile["kind"]> = { A: "added", D: "deleted", R: "renamed" };
/** What an answer takes besides its files, at most. */
const HEAD_BYTES = 8192;

type Stages = Record<ChangedFile["stages"][number], Set<string>>;
type Counts = Pick<ChangedFile, "added" | "removed" | "binary">;

async function stagesOf({ folder, signal }: Subject, { from, head, statuses }: Comparison): Promise<Stages> {
  const having = (letters: RegExp): Set<string> =>
    new Set(statuses.filter((status) => letters.test(status.letters)).map(({ path }) => path));
  const flags = ["--relative", "--no-renames", "--name-only", "-z"];
  const hasMoved = head && head !== from;
  return {
    committed: new Set(hasMoved ? fieldsOf(await git(folder, ["diff", ...flags, from, head, "--"], { signal })) : []),
    staged: having(/^[^ ?]/),
    unstaged: having(/[^ ?]$/),
    untracked: having(/\?/),
  };
}

/** Reads `--numstat`, where a rename's two names follow as fields of their own. */
function countsByPath(output: Buffer): Map<string, Counts> {
  const counts = new Map<string, Counts>();
  const fields = fieldsOf(output);
  for (let at = 0; at < fields.length; at++) {
    const [added, removed, ...name] = (fields[at] as string).split("\t");
    let path = name.join("\t");
    if (!path) {
      at += 2;
      path = fields[at] as string;
    }
    counts.set(
      path,
      added === "-" ? { added: 0, removed: 0, binary: true } : { added: Number(added), removed: Number(removed) },
    );
  }
  return counts;
}

async function versionOf(folder: string, { letter, oldObject, path }: RawChange): Promise<string> {
  const now = letter === "D" ? undefined : await lstat(join(folder, path)).catch(() => undefined);
  return now ? `${oldObject}-${now.size}-${now.ctimeMs}` : oldObject;
}

function fitting(files: string[], maxBytes: number): string[] {
  let bytes = 0;
  return files.filter((file) => {
    bytes += Buffer.byteLength(JSON.stringify(file)) + 1;
    return bytes <= maxBytes;
  });
}

/** The files that differ from the base, as many as fit in `maxBytes` of JSON. */
export function changedFiles(subject: Subject, maxBytes: number): Promise<SentChanges> {
  return compare(subject, async (comparison) => {
    const [output, stages] = await Promise.all([comparison.diff("--numstat"), stagesOf(subject, comparison)]);
    const { changes, rest } = readRaw(output);
    const counts = countsByPath(rest);
    const describe = async (change: RawChange): Promise<ChangedFile> => {
      const { path, oldPath, letter, oldMode, newMode } = change;
      const kind = KINDS[letter] ?? "modified";
      return {
        path,
        oldPath,
        kind,
        stages: CHANGE_STAGES.filter((stage) => stages[stage].has(path) || stages[stage].has(oldPath ?? path)),
        ...(counts.get(path) ?? { added: 0, removed: 0 }),
        modes: oldMode === newMode || kind === "added" || kind === "deleted" ? undefined : [oldMode, newMode],
        version: await versionOf(subject.folder, change),
      };
    };
    const described = await Promise.all(changes.slice(0, MAX_LISTED_FILES).map(describe));
    const files = fitting(
      described.map((file) => JSON.stringify(file)),
      maxBytes - HEAD_BYTES,
    );
    const { branch, head, base, note } = comparison;
    const all = { branch, head, base, note, files, omitted: changes.length - files.length || undefined };
    return { ...all, version: createHash("sha256").update(JSON.stringify(all)).digest("base64url") };
  });
}
