// The user's own terminal, while it shows a remote one.

import { spawnSync } from "node:child_process";
import { writeSync } from "node:fs";
import type { TerminalSize } from "../client/index.js";
import { oneLine } from "./output.js";

const CSI = "\x1b[";
const SAVE_CURSOR = "\x1b7";
const RESTORE_CURSOR = "\x1b8";
const CANCEL_SEQUENCE = "\x18";

/**
 * Undoes what a remote program may have switched on: the alternate screen, margins, mouse, focus and paste reports,
 * key encodings, cursor and style. A real reset would also wipe the user's scrollback.
 */
const RESTORE_MODES = [
  CANCEL_SEQUENCE,
  SAVE_CURSOR,
  ...[1047, 1, 5, 6, 9, 45, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 2004, 2026].map((mode) => `${CSI}?${mode}l`),
  `${CSI}r`,
  RESTORE_CURSOR,
  ...["?7h", "?25h", "4l", "0 q", ">4;0m", "<99u", "0m"].map((sequence) => CSI + sequence),
  "\x1b>\x1b(B\x1b)B\x0f",
].join("");

export function localSize(): TerminalSize | undefined {
  const { columns: cols, rows } = process.stdout;
  return cols > 0 && rows > 0 ? { cols, rows } : undefined;
}

/** Puts the terminal in raw mode, and gives the function that undoes everything. It runs on any exit too. */
export function borrowTerminal(): () => void {
  const { stdin, stdout } = process;
  if (stdin.isTTY) stdin.setRawMode(true);
  // Node's raw mode still adds a carriage return to each line feed, which full-screen programs use to move down.
  if (stdin.isTTY && stdout.isTTY) spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  // What the user had on the screen moves into their scrollback.
  if (stdout.isTTY) stdout.write("\n".repeat(stdout.rows));
  const restore = (): void => {
    process.off("exit", restore);
    try {
      if (stdout.isTTY) writeSync(stdout.fd, `${RESTORE_MODES}${CSI}999B\r\n`);
      if (stdin.isTTY) stdin.setRawMode(false);
    } catch {
      // The terminal has been closed, and there is nothing left to restore.
    }
  };
  process.on("exit", restore);
  return restore;
}

/** Output that leaves an empty screen in its usual modes. */
export const BLANK_SCREEN = `${RESTORE_MODES}${CSI}H${CSI}J`;

/** Output that shows a notice over the top row, until something draws there. */
export function banner(text: string): string {
  const line = ` ${oneLine(text)} `.slice(0, process.stdout.columns || undefined);
  return `${CANCEL_SEQUENCE}${SAVE_CURSOR}${CSI}H${CSI}0;7m${line}${CSI}0m${CSI}K${RESTORE_CURSOR}`;
}
