// xterm.js, joined to a terminal session.

import { FitAddon } from "@xterm/addon-fit";
import { type ITerminalOptions, Terminal } from "@xterm/xterm";
import type { Client, TerminalSession, TerminalSize, TerminalState } from "../../client/index.js";
import { followCursor, scrollByTouch } from "./scrolling.js";

const OPTIONS: ITerminalOptions = {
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
      if (/^https?:\/\//i.test(url) && confirm(`Open this link?\n\n${url}`)) open(url, "_blank", "noopener,noreferrer");
    },
  },
};

const ARROWS = { up: "A", down: "B", right: "C", left: "D" };

/** A key that a phone's keyboard lacks. */
export type BarKey = "escape" | "tab" | keyof typeof ARROWS;

/** What a display tells its pane. */
export interface DisplayListener {
  onState(state: TerminalState, mayControl: boolean): void;
  /** The bar's Ctrl has been switched, or used up. */
  onCtrl(isHeld: boolean): void;
  /** The user has pressed Ctrl-] to move the focus out. */
  onLeave(): void;
}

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
    terminal.open(element);
    terminal.textarea?.setAttribute("aria-label", "Terminal. Control and right bracket leaves it.");
    terminal.attachCustomKeyEventHandler((event) => this.#isForTerminal(event));
    terminal.onData((keys) => this.#type(keys));
    followCursor(terminal, element);
    scrollByTouch(terminal, element, this.#life.signal);
    this.#observer.observe(element);
  }

  /** Opening a pane never takes control from anyone. */
  async connect(client: Client, agentId: string): Promise<void> {
    const mayControl = (await client.me()).scopes.includes("terminal:control");
    const terminal = this.#terminal;
    this.session = await client.openTerminal({
      agentId,
      mode: mayControl ? "control" : "watch",
      takeOver: false,
      size: this.#fittingSize(),
      signal: this.#life.signal,
      onOutput: (bytes) => new Promise<void>((resolve) => terminal.write(bytes, resolve)),
      onState: (state) => {
        if (this.#life.signal.aborted) return;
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
    const isLeave = event.ctrlKey && (event.key === "]" || event.code === "BracketRight") && !event.altKey;
    const isCopy = event.ctrlKey && event.shiftKey && event.code === "KeyC";
    if (!isLeave && !isCopy) return !this.#terminal.options.disableStdin || event.key.startsWith("Page");
    event.preventDefault();
    if (event.type === "keydown" && isLeave) this.listener.onLeave();
    // Unlike the clipboard API, this also works on a page without https.
    if (event.type === "keydown" && isCopy) document.execCommand("copy");
    return false;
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
