import type { Terminal } from "@xterm/xterm";

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** What a key does with the clipboard. On Apple's systems that is the Command key's job, and Ctrl is the program's. */
export function clipboardAction(event: KeyboardEvent, hasSelection: boolean): "copy" | "paste" | undefined {
  if (!event.ctrlKey || event.altKey || event.metaKey || (IS_APPLE && !event.shiftKey)) return undefined;
  // On a layout without Latin letters, the key's place decides.
  const letter = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
  if (letter === "V") return "paste";
  return letter === "C" && (hasSelection || event.shiftKey) ? "copy" : undefined;
}

/** Copies the selection, or else the rows on the screen. Says which, or nothing if the browser has refused. */
export async function copyFrom(terminal: Terminal): Promise<"selection" | "screen" | undefined> {
  const source = terminal.hasSelection() ? "selection" : "screen";
  const { viewportY } = terminal.buffer.active;
  if (source === "screen") terminal.selectLines(viewportY, viewportY + terminal.rows - 1);
  const text = source === "screen" ? terminal.getSelection().trimEnd() : terminal.getSelection();
  // The next Ctrl-C interrupts again.
  terminal.clearSelection();
  return (await writeClipboard(text)) ? source : undefined;
}

async function writeClipboard(text: string): Promise<boolean> {
  if (navigator.clipboard)
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  // A page without https has no clipboard API.
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}
