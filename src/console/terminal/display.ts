// xterm.js, joined to a terminal session.

import { FitAddon } from "@xterm/addon-fit";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { type ITerminalOptions, Terminal } from "@xterm/xterm";
import {
  type Client,
  limitTerminal,
  setTerminalWidths,
  type TerminalSession,
  type TerminalSize,
  type TerminalState,
} from "../../client/index.js";
import { clipboardAction, copyFrom } from "./clipboard.js";
import { storeResumeToken, takeResumeToken } from "./resume-token.js";
import { followCursor } from "./scrolling.js";
import { TouchGestures } from "./touch.js";

const openLink = (url: string): void => void open(url, "_blank", "noopener,noreferrer");

const OPTIONS: ITerminalOptions = {
  allowProposedApi: true,
  scrollback: 5000,
  fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", "Liberation Mono", monospace',
  fontSize: 13,
  lineHeight: 1.15,
  minimumContrastRatio: 4.5,
  disableStdin: true,
  logLevel: "off",
  // Dark in both themes, since programs choose their colours for a dark screen.
  theme: { background: "#11100f", foreground: "#ece8df", cursor: "#f5b83a", selectionBackground: "#f5b83a50" },
  linkHandler: {
    activate(_, url) {
      // A link's text can say anything, so its real address is shown first.
      if (/^https?:\/\//i.test(url) && confirm(`Open this link?\n\n${url}`)) openLink(url);
    },
  },
};

const ARROWS = { up: "A", down: "B", right: "C", left: "D" };

/** A key that a phone's keyboard lacks. */
export type BarKey = "escape" | "tab" | keyof typeof ARROWS;

/** Something that has happened, and that the screen does not show. */
export type Notice = "keys-lost" | "copied-selection" | "copied-screen" | "copy-refused";

/** What a display tells its pane. */
export interface DisplayListener {
  onState(state: TerminalState, mayControl: boolean): void;
  onNotice(notice: Notice): void;
  /** The terminal has gained or lost the page's keyboard. */
  onKeyboard(hasKeyboard: boolean): void;
  /** The bar's Ctrl has been switched, or used up. */
  onCtrl(isHeld: boolean): void;
  /** The user has pressed Ctrl-] to move the focus out. */
  onLeave(): void;
}

/** Whether someone may be typing in an element. If control arrived and took the keyboard, that text would be run. */
const isInUse = (element: Element | null): boolean =>
  element?.closest("input, textarea, [contenteditable], dialog, [popover]") != null;

export class Display {
  session: TerminalSession | undefined;
  readonly #terminal = new Terminal(OPTIONS);
  readonly #fit = new FitAddon();
  readonly #life = new AbortController();
  readonly #observer = new ResizeObserver(() => this.#offerSize());
  #isCtrlHeld = false;

  constructor(
    private readonly element: HTMLElement,
    private readonly listener: DisplayListener,
  ) {
    const terminal = this.#terminal;
    terminal.loadAddon(this.#fit);
    terminal.loadAddon(new WebLinksAddon((_, url) => openLink(url)));
    setTerminalWidths(terminal);
    limitTerminal(terminal);
    terminal.open(element);
    terminal.textarea?.setAttribute("aria-label", "Terminal. Control and right bracket leaves it.");
    terminal.attachCustomKeyEventHandler((event) => this.#isForTerminal(event));
    terminal.onData((keys) => this.#type(keys));
    followCursor(terminal, element);
    const { signal } = this.#life;
    new TouchGestures(terminal, element, signal);
    // A window that goes to the background keeps its active element.
    const tellKeyboard = (): void => listener.onKeyboard(element.contains(document.activeElement));
    for (const type of ["focusin", "focusout"]) element.addEventListener(type, tellKeyboard, { signal });
    element.addEventListener("paste", () => this.#reportIfDisabled(), { signal, capture: true });
    this.#observer.observe(element);
    // On a slow link this comes late, and the rest of a prompt that has been begun meanwhile would be run.
    const { activeElement } = document;
    if (!(activeElement instanceof HTMLTextAreaElement && activeElement.value)) this.focus();
  }

  /** Opening a pane takes control from nobody, but a controller that reloads gets it back. */
  async connect(client: Client, agentId: string, conversationId?: string): Promise<void> {
    const mayControl = (await client.me()).scopes.includes("terminal:control");
    const terminal = this.#terminal;
    const { signal } = this.#life;
    signal.throwIfAborted();
    let resumeToken = takeResumeToken(conversationId ?? agentId);
    const store = (): void => storeResumeToken(conversationId ?? agentId, resumeToken);
    addEventListener("pagehide", store, { signal });
    signal.addEventListener("abort", store);
    this.session = await client.openTerminal({
      agentId,
      conversationId,
      mode: mayControl ? "control" : "watch",
      takeOver: false,
      resumeToken,
      size: this.#fittingSize(),
      signal,
      onKeysLost: () => this.listener.onNotice("keys-lost"),
      onOutput: (bytes) => new Promise<void>((resolve) => terminal.write(bytes, resolve)),
      onState: (state) => {
        if (signal.aborted) return;
        resumeToken = state.resumeToken;
        if (state.controlling && terminal.options.disableStdin && !isInUse(document.activeElement)) this.focus();
        terminal.options.disableStdin = !state.controlling;
        // Behind the output that is waiting, which was written for the old size.
        terminal.write("", () => terminal.resize(state.cols, state.rows));
        this.listener.onState(state, mayControl);
      },
    });
    this.#offerSize();
  }

  focus(): void {
    this.#terminal.focus();
  }

  async copy(): Promise<void> {
    const source = await copyFrom(this.#terminal);
    this.listener.onNotice(source ? `copied-${source}` : "copy-refused");
  }

  paste(text: string): void {
    this.holdCtrl(false);
    this.#reportIfDisabled();
    if (text) this.#terminal.paste(text);
  }

  press(key: BarKey): void {
    if (key === "escape" || key === "tab") this.#terminal.input(key === "tab" ? "\t" : "\x1b");
    else {
      const prefix = this.#terminal.modes.applicationCursorKeysMode ? "O" : "[";
      this.#terminal.input(`\x1b${this.#isCtrlHeld ? "[1;5" : prefix}${ARROWS[key]}`);
    }
  }

  /** Holds Ctrl down for the next key. */
  holdCtrl(isHeld: boolean): void {
    this.#isCtrlHeld = isHeld;
    this.listener.onCtrl(isHeld);
  }

  /** It is slower, and in it xterm ignores most on-screen keyboards, so it is off until asked for. */
  setScreenReader(isOn: boolean): void {
    this.#terminal.options.screenReaderMode = isOn;
  }

  dispose(): void {
    this.#life.abort();
    this.#observer.disconnect();
    this.#terminal.dispose();
  }

  #type(keys: string): void {
    const hasControlCode = this.#isCtrlHeld && /^[ @-_a-z]$/.test(keys);
    this.session?.write(hasControlCode ? String.fromCharCode(keys.charCodeAt(0) & 0x1f) : keys);
    if (this.#isCtrlHeld) this.holdCtrl(false);
  }

  #isForTerminal(event: KeyboardEvent): boolean {
    const isDown = event.type === "keydown";
    const isLeave = event.ctrlKey && (event.key === "]" || event.code === "BracketRight") && !event.altKey;
    const action = isLeave ? "leave" : clipboardAction(event, this.#terminal.hasSelection());
    // The browser pastes by itself, and xterm takes the text from that event.
    if (action === "paste") return false;
    if (action) {
      event.preventDefault();
      if (isDown && action === "leave") this.listener.onLeave();
      else if (isDown && this.#terminal.hasSelection()) void this.copy();
      return false;
    }
    if (isDown && !event.metaKey && /^(.|Enter|Backspace|Escape|Arrow.*)$/u.test(event.key)) this.#reportIfDisabled();
    return !this.#terminal.options.disableStdin || event.key.startsWith("Page");
  }

  /** Without control xterm drops all input, so that only one viewer answers a program's queries. */
  #reportIfDisabled(): void {
    if (this.#terminal.options.disableStdin) this.listener.onNotice("keys-lost");
  }

  #fittingSize(): TerminalSize | undefined {
    const size = this.element.clientHeight > 0 ? this.#fit.proposeDimensions() : undefined;
    return size && size.cols > 0 && size.rows > 0 ? size : undefined;
  }

  #offerSize(): void {
    const size = this.#fittingSize();
    if (size) this.session?.resize(size);
  }
}
