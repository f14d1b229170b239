// Writes text and values into Markdown so that they stay what they are.

/** A value that is nested deeper is left to the JSON export. */
const MAX_DEPTH = 16;
/** A longer text gets a block of its own. */
const MAX_INLINE_LENGTH = 120;

/** A line in which nothing is markup. */
export const escaped = (text: string): string => text.replace(/\s+/g, " ").replace(/[\\`*_~$[\]<>&#]/g, "\\$&");

/** More backticks than `text` has in a row, and at least `least`. */
function backticksAround(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** A line as code. */
export function codeSpan(line: string): string {
  const marks = backticksAround(line, 1);
  const padding = /^[` ]|[` ]$|^$/.test(line) ? " " : "";
  return marks + padding + line + padding + marks;
}

/** Any text as a block of code. */
export function fenced(text: string, language = ""): string {
  const fence = backticksAround(text, 3);
  return `${fence}${/^[\w+#.-]*/.exec(language)?.[0]}\n${text.replace(/\r?\n$/, "")}\n${fence}`;
}

/** `text` with `prefix` before each of its lines. */
export const prefixed = (text: string, prefix: string): string => prefix + text.replace(/\r\n?|\n/g, `\n${prefix}`);

const FENCE = /^( *(?:[-*+] +|\d+[.)] +)?)(`{3,}|~{3,})(.*)/;
/** Indented code, or a quote, whose fences are not followed. */
const MAY_BE_CODE = /^ *>|^(?: {4}|\t)(?!\s*(?:[-*+]|\d+[.)]) )/;
/** The `<` that starts HTML, as the group. Escapes, code and `<br>` match without it, so that they are passed over. */
const HTML_START =
  /\\.|``.+?``|`[^`]+`|<br ?\/?>|(<)(?=[!?]|(?:script|style|pre|textarea)\b|\/?[a-z][a-z\d-]*(?:\s[^<>]*)?\/?>)/gi;

/**
 * Markdown that someone else has written. Its HTML becomes text, as in the console, and a block of code that was cut
 * off is closed. Either would otherwise swallow what follows.
 */
export function embedded(markdown: string): string {
  let open: { indent: string; marks: string } | undefined;
  const lines: string[] = [];
  for (const line of markdown.split("\n")) {
    const [, before = "", marks = "", rest = ""] = FENCE.exec(line) ?? [];
    const isCode = open !== undefined || MAY_BE_CODE.test(line);
    lines.push(isCode ? line : line.replace(HTML_START, (match, start) => (start ? "\\<" : match)));
    if (!open && marks && !(marks[0] === "`" && rest.includes("`")))
      open = { indent: " ".repeat(before.length), marks };
    else if (open && marks.startsWith(open.marks) && !(before + rest).trim() && before.length < open.indent.length + 4)
      open = undefined;
  }
  if (open) lines.push(open.indent + open.marks);
  return lines.join("\n");
}

/** A JSON value to read: a text as code, and an object or an array as a list. */
export function valueMarkdown(value: unknown, depth = 0): string {
  if (typeof value !== "object" || value === null) return fenced(String(value));
  const items = Object.entries(value).map(([key, member], index) => {
    const name = `- ${Array.isArray(value) ? `Item ${index + 1}` : escaped(key)}:`;
    if (typeof member === "object" && member !== null) {
      if (Object.keys(member).length === 0) return `${name} none`;
      if (depth >= MAX_DEPTH) return `${name} *nested too deeply to show*`;
    } else if (String(member).length <= MAX_INLINE_LENGTH && !/[\r\n]/.test(String(member))) {
      return `${name} ${codeSpan(String(member))}`;
    }
    return `${name}\n${prefixed(valueMarkdown(member, depth + 1), "  ")}`;
  });
  return items.join("\n");
}
