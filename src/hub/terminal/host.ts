import { TERMINAL_CLOSE, type TerminalSize } from "../../protocol/terminal.js";
import type { TerminalScreen } from "../../screen/screen.js";
import type { Subscription } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { AgentSocket } from "./agent-socket.js";
import { Audience } from "./audience.js";
import { Control } from "./control.js";
import {
  type Announcement,
  announcementsOf,
  type HostName,
  hostOf,
  MISSED_ROLL_CALLS,
  type Report,
  ROLL_CALL_MS,
  type SeatMessage,
  type Wire,
} from "./links.js";
import { Viewer } from "./viewer.js";

const TICKS_PER_ROLL_CALL = 4;

/** One shared terminal, on the node that holds its agent's socket and for as long as that is open. */
export class Host {
  readonly #name: HostName;
  readonly #audience: Audience;
  readonly #control = new Control();
  readonly #subscriptions: Subscription[];
  readonly #timer = setInterval(() => this.#tick(), ROLL_CALL_MS / TICKS_PER_ROLL_CALL);
  #ticks = 0;
  #askedSize: TerminalSize | undefined;
  #isClosed = false;

  constructor(
    core: Core,
    private readonly wire: Wire,
    private readonly agent: AgentSocket,
    readonly screen: TerminalScreen,
  ) {
    const { agentId, epoch } = agent.lease;
    this.#name = { id: crypto.randomUUID(), node: wire.node, epoch, startedAt: core.store.now() };
    this.#audience = new Audience(screen, core.limits.viewerBacklogBytes, {
      hold: (held) => agent.hold(held),
      screen: (viewer) => this.#tell(viewer),
    });
    const announce = (): void => this.#announce("open");
    this.#subscriptions = [
      wire.bus.subscribe(hostOf(agentId), (message) => this.#hear(message), announce),
      wire.bus.subscribe(announcementsOf(agentId), (announcement) => this.#yieldTo(announcement)),
    ];
    void Promise.all(this.#subscriptions.map(({ ready }) => ready)).then(announce);
    agent.listen({ output: (bytes) => this.#audience.show(bytes), resized: (size) => this.#resized(size) });
  }

  /** Ends the host and, if it is still open, its agent's socket. The screen is left to the caller. */
  close(): void {
    if (this.#isClosed) return;
    this.#announce("closed");
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const subscription of this.#subscriptions) subscription.close();
    this.#audience.clear();
    this.agent.close(TERMINAL_CLOSE.replaced, "the agent has shared its terminal on a newer socket");
  }

  #announce(type: Announcement["type"]): void {
    if (!this.#isClosed) this.wire.bus.publish(announcementsOf(this.agent.lease.agentId), { type, host: this.#name });
  }

  #yieldTo({ type, host }: Announcement): void {
    const own = this.#name;
    const lead = host.epoch - own.epoch || host.startedAt - own.startedAt || host.id.localeCompare(own.id);
    if (type === "open" && lead > 0) this.close();
  }

  #hear(message: SeatMessage): void {
    const viewer = message.type === "probe" ? undefined : this.#audience.get(message.seat);
    this.#changingControl(() => {
      if (message.type === "probe") this.#announce("open");
      else if (message.type === "report") this.#follow(message, viewer);
      else if (viewer && message.type === "keys") this.#type(viewer, message);
      else if (viewer) this.#drop(viewer);
    });
  }

  #type(viewer: Viewer, { typed, text }: { typed: number; text: string }): void {
    this.#countKeys(viewer, typed - 1);
    viewer.typed = typed;
    if (viewer === this.#control.holder && !this.agent.type(text)) this.#control.remove(viewer);
  }

  #follow(report: Report, known: Viewer | undefined): void {
    const earlier = known?.report;
    const viewer = known ?? new Viewer(this.wire, report);
    viewer.report = report;
    viewer.silentTicks = 0;
    this.#audience.set(report.seat, viewer);
    this.#countKeys(viewer, report.typed);
    this.#control.follow(viewer, earlier);
    if (report.request !== earlier?.request) {
      viewer.relink();
      this.#tell(viewer);
    } else if (report.link === viewer.link) viewer.confirm(report.consumed);
    this.#audience.welcome(viewer);
  }

  /** A command with a hole in it may do harm. Whoever loses keys loses control, which they can see. */
  #countKeys(viewer: Viewer, typed: number): void {
    if (typed !== viewer.typed) this.#control.remove(viewer);
    viewer.typed = typed;
  }

  #drop(viewer: Viewer): void {
    this.#audience.delete(viewer.report.seat);
    this.#control.remove(viewer);
    this.#audience.pace();
  }

  /** Runs a change, then tells everyone of a new controller and gives the terminal the controller's size. */
  #changingControl(change: () => void): void {
    const before = this.#control.holder;
    change();
    if (this.#control.holder !== before) this.#tellAll();
    const size = this.#control.holder?.report.size;
    if (!size || (size.cols === this.#askedSize?.cols && size.rows === this.#askedSize.rows)) return;
    this.#askedSize = size;
    this.agent.resize(size);
  }

  #resized(size: TerminalSize): void {
    this.screen.resize(size);
    this.#tellAll();
  }

  #tellAll(): void {
    for (const viewer of this.#audience.values()) this.#tell(viewer);
  }

  #tell(viewer: Viewer): void {
    const { holder } = this.#control;
    const control = { controller: holder?.report.userId ?? null, controlling: holder === viewer };
    viewer.send({ type: "status", status: { online: true, ...control, ...this.screen.size } });
  }

  #tick(): void {
    this.#changingControl(() => {
      for (const viewer of this.#audience.values()) {
        if (++viewer.silentTicks > MISSED_ROLL_CALLS * TICKS_PER_ROLL_CALL) this.#drop(viewer);
      }
    });
    this.#audience.tick();
    if (++this.#ticks % TICKS_PER_ROLL_CALL !== 0) return;
    for (const viewer of this.#audience.values()) viewer.send({ type: "mark" });
    this.#announce("open");
  }
}
