import { isAscii } from "node:buffer";
import { TERMINAL_RESET, TERMINAL_WINDOW_BYTES } from "../../protocol/terminal.js";
import type { TerminalScreen } from "../../screen/screen.js";
import type { ViewerState } from "./viewer-state.js";

/**
 * Gives a terminal's output to its viewers, at the pace of the fastest. One that falls too far behind misses output
 * and gets a fresh screen when it reads again, so it costs bounded memory and slows nobody.
 */
export class Broadcaster extends Map<string, ViewerState> {
  #isHeld = false;
  /** Viewers that join together share one copy of their screen. */
  #drawn: { drawing: string; bytes: Buffer } | undefined;

  constructor(
    private readonly screen: TerminalScreen,
    private readonly maxLag: number,
    private readonly on: { hold(held: boolean): void; screen(viewer: ViewerState): void },
  ) {
    super();
  }

  show(bytes: Buffer): void {
    this.screen.write(isAscii(bytes) ? bytes : bytes.toString());
    for (const viewer of this.values()) {
      if (viewer.phase !== "live") continue;
      if (viewer.lag > this.maxLag || (viewer.isStuck && viewer.lag >= TERMINAL_WINDOW_BYTES)) viewer.phase = "behind";
      else viewer.send({ type: "output", bytes });
    }
    this.pace();
  }

  /** Call it after a viewer's report. */
  afterReport(viewer: ViewerState): void {
    if (viewer.phase === "joining") this.#drawFor(viewer);
    this.pace();
  }

  /** A viewer that is behind gets a fresh screen only here, so at most once a tick, however fast the output is. */
  tick(): void {
    this.#drawn = undefined;
    for (const viewer of this.values()) {
      viewer.hasNewScreen = false;
      if (viewer.phase === "behind") this.#drawFor(viewer);
      else if (viewer.hasRoom || viewer.awaitsScreen) viewer.stuckTicks = 0;
      else if (this.#isHeld) viewer.stuckTicks++;
    }
    this.pace();
  }

  /** Pauses the agent while some viewer is keeping up but none has room for more. */
  pace(): void {
    let isHeld = false;
    for (const viewer of this.values()) {
      if (viewer.phase === "behind" || viewer.isStuck) continue;
      isHeld = !viewer.hasRoom;
      if (!isHeld) break;
    }
    if (isHeld === this.#isHeld) return;
    this.#isHeld = isHeld;
    this.on.hold(isHeld);
  }

  #drawFor(viewer: ViewerState): void {
    if (viewer.awaitsScreen || !viewer.isDrained) return;
    viewer.awaitsScreen = true;
    this.screen.capture((drawing) => {
      viewer.awaitsScreen = false;
      if (this.get(viewer.report.viewerId) !== viewer || !viewer.isDrained) return;
      viewer.phase = "live";
      viewer.hasNewScreen = true;
      viewer.stuckTicks = 0;
      this.on.screen(viewer);
      if (this.#drawn?.drawing !== drawing) this.#drawn = { drawing, bytes: Buffer.from(TERMINAL_RESET + drawing) };
      viewer.send({ type: "screen", bytes: this.#drawn.bytes });
      this.pace();
    });
  }
}
