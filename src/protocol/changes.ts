// What has changed in an agent's folder, as git sees it. Paths start at that folder, and have forward slashes.

/** How a file differs from where the conversation began. */
export const CHANGE_KINDS = ["added", "modified", "deleted", "renamed"] as const;

/** Where a file's changes are. An `untracked` file is new, and git has not been told of it. */
export const CHANGE_STAGES = ["committed", "staged", "unstaged", "untracked"] as const;

/** The most paths that one completion gives. */
export const MAX_COMPLETED_PATHS = 50;

/** A file that differs from where the conversation began. */
export interface ChangedFile {
  path: string;
  /** What a renamed file was called. */
  oldPath?: string;
  kind: (typeof CHANGE_KINDS)[number];
  stages: (typeof CHANGE_STAGES)[number][];
  /** Lines. Both are 0 for a binary file. */
  added: number;
  removed: number;
  binary?: true;
  /** Git's modes before and after, such as `100644` and `100755`, if they differ. */
  modes?: [string, string];
  /** Changes whenever the file's diff may have. */
  version: string;
}

/** All that differs in a conversation's folder from the commit at which the conversation began. */
export interface Changes {
  /** Missing while no branch is checked out. */
  branch?: string;
  /** The commit that is checked out. A new repository has none. */
  head?: string;
  /** The commit that the files are compared with. Without one, every file is new. */
  base?: string;
  /** A sentence for the reader, if the comparison is not the usual one. */
  note?: string;
  files: ChangedFile[];
  /** How many more files have changed than fit in one answer. */
  omitted?: number;
  /** Changes whenever anything above does. */
  version: string;
}

/** The most files that an agent lists. */
export const MAX_LISTED_FILES = 50_000;

/** As an agent sends them. Each file is JSON text, so that the hub can read a long list in slices. */
export type SentChanges = Omit<Changes, "files"> & { files: string[] };

/** The answer to someone who has named the current `version`. */
export interface Unchanged {
  unchanged: true;
}

/** A page of one file's unified diff, from its first `@@` on. It is empty if no line of text differs. */
export interface FileDiff {
  patch: string;
  nextCursor?: string;
}

/** Which conversation a request is about. `baseCommit` is empty if it began before its repository's first commit. */
export interface ConversationBase {
  conversationId: string;
  baseCommit?: string;
}
