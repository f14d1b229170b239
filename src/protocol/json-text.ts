// Slices of JSON text. Parsing and printing a value would round its numbers; a slice keeps every digit.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;

const opens = (unit: number): boolean => unit === 0x5b || unit === 0x7b;
const closes = (unit: number): boolean => unit === 0x5d || unit === 0x7d;

/** Where the string that starts at `opening` ends. */
export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

/** Where the value or member that starts at `start` ends: at the comma or the bracket after it. */
export function valueEnd(text: string, start: number): number {
  let depth = 0;
  let at = start;
  for (; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit === QUOTE) at = closingQuote(text, at);
    else if (opens(unit)) depth++;
    else if (closes(unit) ? depth-- === 0 : unit === COMMA && depth === 0) break;
  }
  return at;
}

/** Which limit a text breaks, if any: how deep it nests, or how many values it has. It need not be valid JSON. */
export function jsonExcess(text: string, maxDepth: number, maxValues: number): "depth" | "values" | undefined {
  let depth = 0;
  let values = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit === QUOTE) at = closingQuote(text, at);
    else if (closes(unit)) depth--;
    else if (unit === COMMA || opens(unit)) {
      if (++values > maxValues) return "values";
      if (unit !== COMMA && ++depth > maxDepth) return "depth";
    }
  }
  return undefined;
}

/** The elements of a valid JSON array, each on one line. For an object: its names and values in turn. */
export function jsonElements(text: string): string[] {
  const elements: string[] = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit === QUOTE) at = closingQuote(text, at);
    else if (opens(unit)) {
      if (++depth === 1) start = at + 1;
    } else if (closes(unit) ? --depth === 0 : depth === 1 && (unit === COMMA || unit === COLON)) {
      const element = onOneLine(text.slice(start, at));
      if (element) elements.push(element);
      start = at + 1;
    }
  }
  return elements;
}

/** The value of one member of a valid JSON object. Like `JSON.parse`, it takes the last of equal names. */
export function jsonMember(text: string, name: string): string | undefined {
  const elements = jsonElements(text);
  const at = elements.findLastIndex((element, index) => index % 2 === 0 && JSON.parse(element) === name);
  return at === -1 ? undefined : elements[at + 1];
}

/** Valid JSON without its line breaks, which can only stand between tokens. */
export function onOneLine(text: string): string {
  return text.replace(/[\r\n]+/g, "").trim();
}

/** `JSON.stringify` of an object, with more members whose values are JSON text already. */
export function stringifyWith(value: object, members: Record<string, string | undefined>): string {
  let text = JSON.stringify(value).slice(0, -1);
  for (const [name, json] of Object.entries(members)) {
    if (json !== undefined) text += `${text.length > 1 ? "," : ""}"${name}":${json}`;
  }
  return `${text}}`;
}
