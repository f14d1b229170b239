import type { Report } from "./messages.js";
import type { ViewerState } from "./viewer-state.js";

/** How long a controller that has gone may come back to control that has passed to someone who has not typed. */
const RETURN_MS = 15_000;

/** A viewer's wish for control. It outlasts sockets and hosts, because the viewer keeps it as its resume token. */
interface Claim {
  id: string;
  /** When the viewer took control, in the hub's milliseconds, or 0 if it never has. */
  takenAt: number;
}

/** Anyone who may resume may also take control, so a token needs no signature. A malformed one counts as none. */
function parseToken(token = ""): Claim | undefined {
  const [, id, takenAt] = /^([\w-]+)\.(\d{1,15})$/.exec(token) ?? [];
  return id ? { id, takenAt: Number(takenAt) } : undefined;
}

/** Who controls a terminal: of the viewers that want to, the one that took it last, or else has waited longest. */
export class Control {
  readonly #claims = new Map<ViewerState, Claim>();
  #holder: ViewerState | undefined;
  /** Set while the holder has control only because the viewers ahead of it have gone. */
  #inheritedAt: number | undefined;

  constructor(private readonly now: () => number) {}

  get holder(): ViewerState | undefined {
    return this.#holder;
  }

  resumeTokenOf(viewer: ViewerState | undefined): string | undefined {
    const claim = viewer && this.#claims.get(viewer);
    return claim && `${claim.id}.${claim.takenAt}`;
  }

  /** Follows a viewer's new report. `earlier` is its last one, if it has made any. */
  follow(viewer: ViewerState, earlier: Report | undefined): void {
    const { wish, takes } = viewer.report;
    if (wish === "none") this.remove(viewer);
    else if (!earlier) {
      const isFree = this.#holder === undefined;
      this.#join(viewer);
      if (wish === "take" || (wish === "take-if-free" && isFree)) this.#take(viewer);
    } else if (takes > earlier.takes) this.#take(viewer);
  }

  /** Whoever types with inherited control has taken it. Terminals answer programs by themselves, always with ESC. */
  noteKeys(keys: string): void {
    if (this.#holder && this.#inheritedAt !== undefined && !keys.startsWith("\x1b")) this.#take(this.#holder);
  }

  /** Inherited control counts as taken once its last holder has had time to come back. */
  tick(): void {
    if (this.#holder && this.now() - (this.#inheritedAt ?? Infinity) > RETURN_MS) this.#take(this.#holder);
  }

  /** The viewer has no control until it takes it again. */
  remove(viewer: ViewerState): void {
    if (this.#claims.delete(viewer)) this.#chooseHolder();
  }

  #join(viewer: ViewerState): void {
    const claim = parseToken(viewer.report.resumeToken) ?? { id: crypto.randomUUID(), takenAt: 0 };
    // A viewer may be back before the hub has noticed that its last socket is dead.
    for (const [other, { id, takenAt }] of this.#claims) {
      if (id !== claim.id) continue;
      claim.takenAt = Math.max(claim.takenAt, takenAt);
      this.#claims.delete(other);
    }
    this.#claims.set(viewer, claim);
    this.#chooseHolder();
  }

  #take(viewer: ViewerState): void {
    const latest = (this.#holder && this.#claims.get(this.#holder)?.takenAt) ?? 0;
    const id = this.#claims.get(viewer)?.id ?? crypto.randomUUID();
    this.#claims.set(viewer, { id, takenAt: Math.max(Math.round(this.now()), latest + 1) });
    this.#holder = viewer;
    this.#inheritedAt = undefined;
  }

  #chooseHolder(): void {
    const [holder] = [...this.#claims].sort(([, a], [, b]) => b.takenAt - a.takenAt)[0] ?? [];
    if (holder !== this.#holder) this.#inheritedAt = this.now();
    this.#holder = holder;
  }
}
