import { TERMINAL_ACK_BYTES, TERMINAL_WINDOW_BYTES } from "../../protocol/terminal.js";
import { type LinkContent, type Report, seatTopic, type Wire } from "./links.js";

/** A seat as its host sees it: its last report, and how far its link has come. */
export class Viewer {
  /** `joining` waits for its link's first screen, `live` gets all output, and `behind` gets none until a new screen. */
  phase: "joining" | "live" | "behind" = "joining";
  /** Whether a screen is being drawn for it. */
  awaitsScreen = false;
  /** Whether it has had a screen since the host's last tick. Another then waits for the next. */
  hasNewScreen = false;
  link = "";
  typed: number;
  /** Ticks of the host since the seat's last report. */
  silentTicks = 0;
  /** Ticks for which it has been full without taking anything in. */
  stuckTicks = 0;
  #number = 0;
  #sent = 0;
  #consumed = 0;
  #screenBytes = 0;

  constructor(
    private readonly wire: Wire,
    public report: Report,
  ) {
    this.typed = report.typed;
  }

  /** Output that is on its way, or that the viewer has not shown yet. */
  get backlog(): number {
    return this.#sent - this.#consumed;
  }

  /** How far it trails the output. A large screen does not count, or it would never get past one. */
  get lag(): number {
    return this.backlog - this.#screenBytes;
  }

  get hasRoom(): boolean {
    return this.phase === "live" && this.backlog < TERMINAL_WINDOW_BYTES;
  }

  get isDrained(): boolean {
    // The viewer and its seat may each be holding back a confirmation.
    return this.backlog <= 2 * TERMINAL_ACK_BYTES;
  }

  /** Begins a new link. Its backlog is unknown until the seat reports on it. */
  relink(): void {
    this.link = crypto.randomUUID();
    this.phase = this.hasNewScreen ? "behind" : "joining";
    this.#number = this.#sent = this.stuckTicks = 0;
    this.#consumed = -Infinity;
  }

  confirm(consumed: number): void {
    if (consumed > this.#consumed) this.stuckTicks = 0;
    this.#consumed = consumed;
    if (this.isDrained) this.#screenBytes = 0;
  }

  send(content: LinkContent): void {
    if ("bytes" in content) this.#sent += content.bytes.length;
    if (content.type === "screen") this.#screenBytes = content.bytes.length;
    const { node, seat, request } = this.report;
    this.wire.send(node, seatTopic(seat), { link: this.link, request, number: this.#number++, content });
  }
}
