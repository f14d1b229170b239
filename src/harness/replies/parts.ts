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
  state?: string;
}

/** What a tool answered. */
export interface ToolResultPart {
  type: "tool_result";
  tool_use_id: string;
  content: unknown;
  is_error?: boolean;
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

/** One of the usual parts. */
export type MessagePart = TextPart | ThinkingPart | ToolUsePart | ToolResultPart | FilePart | SourcePart | CustomPart;
