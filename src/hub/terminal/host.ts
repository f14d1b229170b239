import { TERMINAL_CLOSE, type TerminalSize } from "../../protocol/terminal.js";
import type { TerminalScreen } from "../../screen/screen.js";
import type { Subscription } from "../bus/bus.js";
import type { Core } from "../core.js";
import type { AgentSocket } from "./agent-socket.js";
import { Broadcaster } from "./broadcaster.js";
import { Control } from "./control.js";
import {
  type Announcement,
  announcementTopic,
  HEARTBEAT_MS,
  type HostName,
  hostTopic,
  MISSED_HEARTBEATS,
  type Report,
  type TerminalBus,
  type ViewerMessage,
} from "./messages.js";
import { ViewerState } from "./viewer-state.js";

const TICKS_PER_HEARTBEAT = 4;

/** One shared terminal, on the node that holds its agent's socket and for as long as that is open. */
export class Host {
  readonly #name: HostName;
  readonly #viewers: Broadcaster;
  readonly #control: Control;
  readonly #subscriptions: Subscription[];
  readonly #timer = setInterval(() => this.#tick(), HEARTBEAT_MS / TICKS_PER_HEARTBEAT);
  #ticks = 0;
  #askedSize: TerminalSize | undefined;
  #isClosed = false;

  constructor(
    core: Core,
    private readonly bus: TerminalBus,
    private readonly agent: AgentSocket,
    readonly screen: TerminalScreen,
  ) {
    const { epoch } = agent.lease;
    this.#name = { id: crypto.randomUUID(), node: bus.node, epoch, startedAt: core.store.now() };
    this.#control = new Control(() => core.store.now());
    this.#viewers = new Broadcaster(screen, core.limits.viewerBacklogBytes, {
      hold: (held) => agent.hold(held),
      screen: (viewer) => this.#tell(viewer),
    });
    const announce = (): void => this.#announce("open");
    this.#subscriptions = [
      bus.shared.subscribe(hostTopic(agent.terminalId), (message) => this.#hear(message), announce),
      bus.shared.subscribe(announcementTopic(agent.terminalId), (announcement) => this.#yieldTo(announcement)),
    ];
    void Promise.all(this.#subscriptions.map(({ ready }) => ready)).then(announce);
    agent.listen({ output: (bytes) => this.#viewers.show(bytes), resized: (size) => this.#resized(size) });
  }

  /** Ends the host and, if it is still open, its agent's socket. The screen is left to the caller. */
  close(): void {
    if (this.#isClosed) return;
    this.#announce("closed");
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const subscription of this.#subscriptions) subscription.close();
    this.#viewers.clear();
    this.agent.close(TERMINAL_CLOSE.replaced, "the agent has shared its terminal on a newer socket");
  }

  #announce(type: Announcement["type"]): void {
    if (!this.#isClosed) this.bus.shared.publish(announcementTopic(this.agent.terminalId), { type, host: this.#name });
  }

  #yieldTo({ type, host }: Announcement): void {
    const own = this.#name;
    const lead = host.startedAt - own.startedAt || host.epoch - own.epoch || host.id.localeCompare(own.id);
    if (type === "open" && lead > 0) this.close();
  }

  #hear(message: ViewerMessage): void {
    const viewer = message.type === "probe" ? undefined : this.#viewers.get(message.viewerId);
    this.#changingControl(() => {
      if (message.type === "probe") this.#announce("open");
      else if (message.type === "report") this.#follow(message, viewer);
      else if (viewer && message.type === "keys") this.#type(viewer, message);
      else if (viewer) this.#drop(viewer);
    });
  }

  #type(viewer: ViewerState, { typed, text }: { typed: number; text: string }): void {
    this.#countKeys(viewer, typed - 1);
    viewer.typed = typed;
    if (viewer !== this.#control.holder) return;
    if (this.agent.type(text)) this.#control.noteKeys(text);
    else this.#control.remove(viewer);
  }

  #follow(report: Report, known: ViewerState | undefined): void {
    const earlier = known?.report;
    const viewer = known ?? new ViewerState(this.bus, report);
    viewer.report = report;
    viewer.silentTicks = 0;
    this.#viewers.set(report.viewerId, viewer);
    this.#countKeys(viewer, report.typed);
    this.#control.follow(viewer, earlier);
    if (report.request !== earlier?.request) {
      viewer.restartStream();
      this.#tell(viewer);
    } else if (report.stream === viewer.stream) viewer.confirm(report.consumed);
    this.#viewers.afterReport(viewer);
  }

  /** A command with keys missing from its middle may do harm, so a viewer whose keys were lost loses control. */
  #countKeys(viewer: ViewerState, typed: number): void {
    if (typed !== viewer.typed) this.#control.remove(viewer);
    viewer.typed = typed;
  }

  #drop(viewer: ViewerState): void {
    this.#viewers.delete(viewer.report.viewerId);
    this.#control.remove(viewer);
    this.#viewers.pace();
  }

  /** Runs a change, then tells everyone of a new controller and gives the terminal the controller's size. */
  #changingControl(change: () => void): void {
    const { holder } = this.#control;
    const token = this.#control.resumeTokenOf(holder);
    change();
    if (this.#control.holder !== holder || this.#control.resumeTokenOf(holder) !== token) this.#tellAll();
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
    for (const viewer of this.#viewers.values()) this.#tell(viewer);
  }

  #tell(viewer: ViewerState): void {
    const { holder } = this.#control;
    const control = { controller: holder?.report.userId ?? null, controlling: holder === viewer };
    const resumeToken = this.#control.resumeTokenOf(viewer);
    viewer.send({ type: "status", status: { online: true, ...control, ...this.screen.size, resumeToken } });
  }

  #tick(): void {
    this.#changingControl(() => {
      for (const viewer of this.#viewers.values()) {
        if (++viewer.silentTicks > MISSED_HEARTBEATS * TICKS_PER_HEARTBEAT) this.#drop(viewer);
      }
      this.#control.tick();
    });
    this.#viewers.tick();
    if (++this.#ticks % TICKS_PER_HEARTBEAT !== 0) return;
    for (const viewer of this.#viewers.values()) viewer.send({ type: "mark" });
    this.#announce("open");
  }
}
