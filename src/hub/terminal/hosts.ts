import { DEFAULT_TERMINAL_SIZE } from "../../protocol/terminal.js";
import type { TerminalScreen } from "../../screen/screen.js";
import type { Core } from "../core.js";
import type { MemoryHold } from "../memory-budget.js";
import type { AgentSocket } from "./agent-socket.js";
import { Host } from "./host.js";
import { announcementTopic, hostTopic, type TerminalBus } from "./messages.js";

/** How long a plain agent's screen waits for it to reconnect. An agent that speaks control draws its own again. */
const KEEP_SCREEN_MS = 60_000;
const PROBE_MS = 500;
const WEIGHING_MS = 200;
/** A terminal is refused unless the hub has this much memory left for it. */
const ROOM_BYTES = 1024 * 1024;

interface Entry {
  host: Host;
  agent: AgentSocket;
  memory: MemoryHold;
  /** Set once the socket has closed. */
  timer?: NodeJS.Timeout;
}

/** The terminals whose agents are connected to this node. */
export class Hosts {
  readonly #entries = new Map<string, Entry>();
  readonly #weighing = setInterval(() => this.#weigh(), WEIGHING_MS).unref();

  constructor(
    private readonly core: Core,
    private readonly bus: TerminalBus,
  ) {}

  get count(): number {
    return this.#entries.size;
  }

  /** Hosts an agent's terminal in place of any earlier one. Gives the function to call when its socket closes. */
  open(agent: AgentSocket, Screen: typeof TerminalScreen): () => void {
    const { agentId, epoch } = agent.lease;
    const earlier = this.#entries.get(agent.terminalId);
    const goesOn = earlier?.agent.lease.epoch === epoch && !earlier.agent.speaksControl && !agent.speaksControl;
    const memory = this.core.memory.hold(agentId, "this terminal");
    if (!earlier) memory.resize(ROOM_BYTES);
    if (earlier) this.#remove(earlier, { keepScreen: goesOn });
    const screen = goesOn
      ? earlier.host.screen
      : new Screen(DEFAULT_TERMINAL_SIZE, this.core.limits.terminalScrollbackLines);
    const entry: Entry = { agent, memory, host: new Host(this.core, this.bus, agent, screen) };
    this.#entries.set(agent.terminalId, entry);
    return () => {
      entry.host.close();
      if (this.#entries.get(agent.terminalId) !== entry) return;
      if (agent.speaksControl) this.#remove(entry);
      else entry.timer ??= setTimeout(() => this.#remove(entry), KEEP_SCREEN_MS);
    };
  }

  /** Whether any node hosts this agent's terminal. */
  async exists(agentId: string): Promise<boolean> {
    const bus = this.bus.shared;
    let answer: (exists: boolean) => void;
    const answered = new Promise<boolean>((resolve) => {
      answer = resolve;
    });
    const subscription = bus.subscribe(announcementTopic(agentId), ({ type }) => type === "open" && answer(true));
    await subscription.ready;
    bus.publish(hostTopic(agentId), { type: "probe" });
    const timer = setTimeout(() => answer(false), bus.transport ? PROBE_MS : 0);
    return answered.finally(() => {
      clearTimeout(timer);
      subscription.close();
    });
  }

  close(): void {
    clearInterval(this.#weighing);
    for (const entry of this.#entries.values()) {
      entry.agent.close(1001, "the hub is shutting down");
      this.#remove(entry);
    }
  }

  /** A terminal that outgrows its share of memory keeps less scrollback. */
  #weigh(): void {
    for (const { host, memory } of this.#entries.values()) {
      const bytes = host.screen.memoryBytes;
      // Asked from nothing, so that a screen which is too large goes on shrinking.
      memory.set(0);
      if (bytes > ROOM_BYTES && !memory.fits(bytes)) host.screen.shrink();
      memory.set(bytes);
    }
  }

  #remove({ host, agent, memory, timer }: Entry, { keepScreen = false } = {}): void {
    clearTimeout(timer);
    memory.set(0);
    this.#entries.delete(agent.terminalId);
    host.close();
    if (!keepScreen) host.screen.dispose();
  }
}
