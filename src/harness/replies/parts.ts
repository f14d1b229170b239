// The parts that the console knows how to show. A part may be any other JSON too.

/** Text that stands apart from the body. */
export interface TextPart {
  type: "text";
  text: string;
}

/** A model's reasoning. */
export interface ThinkingPart {
  type: "thinking";
  text: string;
}

/** A call of a tool. Replace it as its `state` changes. */
export interface ToolUsePart {
  type: "tool_use";
  id: string;
  name: string;
  /** What the call does, in words. */
  title?: string;
  arguments?: unknown;
  /** `pending`, `running`, `completed`, `failed` or `interrupted`. */
  state?: string;
  /** What sort of work it does, which decides how it is shown. Default: `other`. */
  kind?: "execute" | "edit" | "read" | "search" | "fetch" | "delete" | "move" | "think" | "other";
  /** Exactly what it runs, as it would be typed in a shell. */
  command?: string;
  /** The file that it reads or changes. */
  path?: string;
  /** The plan that it proposes, in Markdown. */
  plan?: string;
}

/** A piece of what a tool prints while it runs. `reply.appendToolOutput` writes these. */
export interface ToolOutputPart {
  type: "tool_output";
  tool_use_id: string;
  text: string;
  /** How many characters before this piece were not kept. */
  skipped?: number;
}

/** What a tool answered. */
export interface ToolResultPart {
  type: "tool_result";
  tool_use_id: string;
  /** If there is none, what the tool has printed is shown. */
  content?: unknown;
  is_error?: boolean;
  /** A command's exit code. Any but 0 marks the call as failed. */
  exit_code?: number;
}

/** A link to a file. */
export interface FilePart {
  type: "file";
  url: string;
  mime_type?: string;
  name?: string;
}

/** A source that the reply cites. */
export interface SourcePart {
  type: "source";
  url: string;
  title?: string;
}

/** Data of your own `kind`. `serveAgent` adds the kind `error`, with `{message}`, when a handler throws. */
export interface CustomPart {
  type: "custom";
  kind: string;
  data: unknown;
}

/** A change to a file. */
export interface DiffPart extends CustomPart {
  kind: "diff";
  data: {
    path: string;
    /** A new file has none. */
    oldText?: string;
    newText: string;
    /** The number of each text's first line in the file. One stands for both, and without any, lines have no numbers. */
    oldStart?: number;
    newStart?: number;
    /** The `id` of the call that makes the change. */
    toolUseId?: string;
  };
}

/** Something that the agent's program tells people, apart from what its model says. */
export interface NoticePart extends CustomPart {
  kind: "notice";
  data: { message: string; severity?: "info" | "warning" | "error" };
}

/** One of the usual parts. */
export type MessagePart =
  TextPart | ThinkingPart | ToolUsePart | ToolOutputPart | ToolResultPart | FilePart | SourcePart | CustomPart;
