import { TERMINAL_ACK_BYTES, TERMINAL_WINDOW_BYTES } from "../../protocol/terminal.js";
import { type Report, type StreamContent, type TerminalBus, viewerTopic } from "./messages.js";

/** A viewer that has held the output up for this many ticks without reading holds it up no longer. */
const STUCK_TICKS = 4;

/** What a host knows of one viewer: its last report, and how far its stream has come. */
export class ViewerState {
  /** `joining` waits for its stream's first screen, `live` gets all output, and `behind` gets none until a new screen. */
  phase: "joining" | "live" | "behind" = "joining";
  /** Whether a screen is being drawn for it. */
  awaitsScreen = false;
  /** Whether it has had a screen since the host's last tick. Another then waits for the next. */
  hasNewScreen = false;
  stream = "";
  typed: number;
  /** Ticks of the host since the viewer socket's last report. */
  silentTicks = 0;
  /** Ticks for which it has been full without taking anything in. */
  stuckTicks = 0;
  #number = 0;
  #sent = 0;
  #consumed = 0;
  #screenBytes = 0;

  constructor(
    private readonly bus: TerminalBus,
    public report: Report,
  ) {
    this.typed = report.typed;
  }

  /** Output that is on its way, or that the viewer has not shown yet. */
  get backlog(): number {
    return this.#sent - this.#consumed;
  }

  /** How far it trails the output. The last screen is left out, or a screen over the limit would bring another without end. */
  get lag(): number {
    return this.backlog - this.#screenBytes;
  }

  get hasRoom(): boolean {
    return this.phase === "live" && this.backlog < TERMINAL_WINDOW_BYTES;
  }

  /** It may only be reading a large screen on a slow link, so this alone does not cost it its stream. */
  get isStuck(): boolean {
    return this.stuckTicks > STUCK_TICKS;
  }

  get isDrained(): boolean {
    // The viewer and its viewer socket may each be holding back a confirmation.
    return this.backlog <= 2 * TERMINAL_ACK_BYTES;
  }

  /** Begins a new stream. Its backlog is unknown until the viewer socket reports on it. */
  restartStream(): void {
    this.stream = crypto.randomUUID();
    this.phase = this.hasNewScreen ? "behind" : "joining";
    this.#number = this.#sent = this.stuckTicks = 0;
    this.#consumed = -Infinity;
  }

  confirm(consumed: number): void {
    if (consumed > this.#consumed) this.stuckTicks = 0;
    this.#consumed = consumed;
    if (this.isDrained) this.#screenBytes = 0;
  }

  send(content: StreamContent): void {
    if ("bytes" in content) this.#sent += content.bytes.length;
    if (content.type === "screen") this.#screenBytes = content.bytes.length;
    const { node, viewerId, request } = this.report;
    this.bus.send(node, viewerTopic(viewerId), { stream: this.stream, request, number: this.#number++, content });
  }
}
