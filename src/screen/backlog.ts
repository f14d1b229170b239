// biome-ignore-all lint/suspicious/noControlCharactersInRegex: escape sequences are the subject of this file.

const ESC = "\x1b";
/** Ends any sequence that has been begun. */
const CANCEL = "\x18";
/** What a setting starts with: escape, or one of the two characters that switch between character sets. */
const SETTING_STARTS = [0x1b, 0x0e, 0x0f];

/** Text is kept, and dropped, in pieces of at most this many characters. */
const PIECE_LENGTH = 16 * 1024;
const MAX_LENGTH = 2 * 1024 * 1024;
const MAX_UNFINISHED_LENGTH = 16 * 1024;
const MAX_SETTINGS = 256;
const MAX_STYLE_LENGTH = 1024;

/** The start of an escape, control, command or string sequence, up to the end of the text. */
const UNFINISHED = /^\x1b(?:[ -/]*|\[[^@-~\x18\x1a]*|\][^\x07\x18\x1a\x9c]*|[P^_X][^\x18\x1a\x9c]*)$/;

/** Sequences whose effect outlasts the text around them: modes, margins, cursor shape, keypad, character set, reset. */
const SETTING = /\x1b(?:\[(\??[\d;]{1,40})[hl]|\[[\d;]{0,12}(r| q)|([=>])|([()*+])[0-~]|(c))|(\x0e|\x0f|\x1b[no])/g;
const STYLE = /\x1b\[[\d;:]*m/g;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
const textOf = (output: string | Uint8Array): string => (typeof output === "string" ? output : decoder.decode(output));
const hasSetting = (output: string | Uint8Array): boolean =>
  SETTING_STARTS.some((code) =>
    typeof output === "string" ? output.includes(String.fromCharCode(code)) : output.includes(code),
  );

/**
 * Output that no emulator has read yet. It stays small under any flood: the oldest text goes, since it would have
 * scrolled away, and only the settings made in it are kept. It never hands out half an escape sequence.
 */
export class TerminalBacklog {
  /** No piece ends inside a sequence. A piece is kept as bytes only if it has no setting, and is decoded only if it is read. */
  #pieces: (string | Uint8Array)[] = [];
  #length = 0;
  #unfinished = "";
  /** The last sequence for each setting in the dropped text, oldest first. */
  readonly #settings = new Map<string, string>();
  #style = "";
  /** The oldest text goes when there is more than this. */
  maxLength = MAX_LENGTH;

  /** `lines` is how many lines can matter: those of the scrollback and of the tallest screen. */
  constructor(private readonly lines: number) {}

  get length(): number {
    return this.#length;
  }

  /** The start of a sequence whose end has not come yet. */
  get unfinished(): string {
    return this.#unfinished;
  }

  /** Bytes count as characters, so they must be ASCII. They must not change afterwards. */
  push(output: string | Uint8Array): void {
    if (typeof output === "string") this.#pushText(output);
    else if (output.length < PIECE_LENGTH || this.#unfinished || hasSetting(output)) {
      this.#pushText(textOf(output));
    } else this.#keep(output);
    while (this.#length > this.maxLength) this.#dropOldest();
  }

  /** What an emulator must read to catch up. */
  peek(): string[] {
    for (let count = this.#scrolledAway(); count > 0; count--) this.#dropOldest();
    return [...this.#settings.values(), this.#style, ...this.#pieces.map(textOf)];
  }

  /** Like `peek`, and leaves the backlog empty. */
  take(): string[] {
    const pieces = this.peek();
    this.#pieces = [];
    this.#length = 0;
    this.#settings.clear();
    this.#style = "";
    return pieces;
  }

  /** The settings that are made in some output, and its last `length` characters. */
  static summaryOf(pieces: string[], length: number): string[] {
    const text = pieces.join("");
    const start = Math.max(text.length - length, 0);
    const end = Math.max(text.indexOf(ESC, start), start);
    const backlog = new TerminalBacklog(0);
    backlog.maxLength = 0;
    backlog.push(text.slice(0, end));
    return [CANCEL, ...backlog.take(), text.slice(end)];
  }

  #pushText(text: string): void {
    for (let at = 0; at < text.length; at += PIECE_LENGTH) this.#pushPiece(text.slice(at, at + PIECE_LENGTH));
  }

  #pushPiece(more: string): void {
    const text = this.#unfinished + more;
    // `includes` is many times faster than `lastIndexOf`, and most of a flood has no sequence at all.
    const last = text.includes(ESC) ? text.lastIndexOf(ESC) : -1;
    const end = last !== -1 && UNFINISHED.test(text.slice(last)) ? last : text.length;
    // A sequence this long is an image or a clipboard, which a screen does not keep: its opening is enough.
    this.#unfinished = text.length - end > MAX_UNFINISHED_LENGTH ? `${text.slice(end, end + 2)}0000;` : text.slice(end);
    if (end > 0) this.#keep(text.slice(0, end));
  }

  #keep(piece: string | Uint8Array): void {
    this.#pieces.push(piece);
    this.#length += piece.length;
  }

  /** How many of the oldest pieces are followed by more lines than can matter. */
  #scrolledAway(): number {
    let lines = 0;
    const oldestNeeded = this.#pieces.findLastIndex((piece) => {
      const text = textOf(piece);
      for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) lines++;
      return lines > this.lines;
    });
    return Math.max(oldestNeeded, 0);
  }

  #dropOldest(): void {
    const piece = this.#pieces.shift() ?? "";
    this.#length -= piece.length;
    if (typeof piece !== "string" || !hasSetting(piece)) return;
    for (const [sequence, mode, final, keypad, characterSet, reset, shift] of piece.matchAll(SETTING)) {
      if (reset) this.#settings.clear();
      const name = mode ?? final ?? (keypad ? "keypad" : shift ? "shift" : (characterSet ?? "reset"));
      this.#settings.delete(name);
      if (this.#settings.size < MAX_SETTINGS) this.#settings.set(name, sequence);
    }
    const lastPlain = Math.max(piece.lastIndexOf(`${ESC}[0m`), piece.lastIndexOf(`${ESC}[m`));
    const styles = piece.slice(Math.max(lastPlain, 0)).match(STYLE)?.join("") ?? "";
    const style = (lastPlain === -1 ? this.#style + styles : styles).slice(-MAX_STYLE_LENGTH);
    this.#style = style.slice(style.includes(ESC) ? style.indexOf(ESC) : style.length);
  }
}
