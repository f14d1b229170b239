import type { Report } from "./links.js";
import type { Viewer } from "./viewer.js";

/** Who controls a terminal: of the viewers that want to, the one that took it last. */
export class Control {
  /** The controller is last. */
  #claimants: Viewer[] = [];

  get holder(): Viewer | undefined {
    return this.#claimants.at(-1);
  }

  /** Follows a viewer's new report. `earlier` is its last one, if it has made any. */
  follow(viewer: Viewer, earlier: Report | undefined): void {
    const { claim, takes } = viewer.report;
    if (claim === "none") this.remove(viewer);
    else if (earlier ? takes > earlier.takes : claim === "take") {
      this.remove(viewer);
      this.#claimants.push(viewer);
    } else if (!earlier) this.#claimants.unshift(viewer);
  }

  /** The viewer has no control until it takes it again. */
  remove(viewer: Viewer): void {
    this.#claimants = this.#claimants.filter((claimant) => claimant !== viewer);
  }
}
