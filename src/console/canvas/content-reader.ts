// Follows a canvas's Y.Doc, and after a change reads only the shapes and arrows that it touched.

import type { Doc, Map as YMap } from "yjs";
import {
  type CanvasArrow,
  type CanvasContent,
  type CanvasShape,
  canvasMaps,
  readArrow,
  readShape,
} from "../../client/index.js";

/** What one of the two root maps holds. */
class Entries<Entry extends { id: string }> {
  readonly #map: YMap<unknown>;
  readonly #read: (id: string) => Entry | undefined;
  readonly #known = new Map<string, Entry>();
  readonly #stale: Set<string>;
  /** Ids that are in the map but read as nothing, as that of an arrow does until its shapes are there. */
  readonly #unreadable = new Set<string>();
  #order: string[] = [];

  constructor(map: YMap<unknown>, read: (id: string) => Entry | undefined) {
    this.#map = map;
    this.#read = read;
    this.#stale = new Set(map.keys());
    map.observeDeep((events) => {
      for (const event of events) {
        for (const id of event.target === map ? event.keys.keys() : [String(event.path[0])]) this.#stale.add(id);
      }
    });
  }

  has(id: string): boolean {
    return this.#known.has(id);
  }

  retryUnreadable(): void {
    for (const id of this.#unreadable) this.#stale.add(id);
  }

  /** Returns whether an entry has come or gone. */
  update(): boolean {
    let haveIdsChanged = false;
    for (const id of this.#stale) {
      const entry = this.#read(id);
      haveIdsChanged ||= this.#known.has(id) !== (entry !== undefined);
      if (entry) this.#known.set(id, entry);
      else this.#known.delete(id);
      this.#unreadable[!entry && this.#map.has(id) ? "add" : "delete"](id);
    }
    this.#stale.clear();
    if (haveIdsChanged) this.#order = [...this.#known.keys()].sort();
    return haveIdsChanged;
  }

  list(): Entry[] {
    return this.#order.map((id) => this.#known.get(id) as Entry);
  }
}

/** A function that returns what `readCanvas(doc)` would. What has not changed since its last call is the same object. */
export function contentReader(doc: Doc): () => CanvasContent {
  const maps = canvasMaps(doc);
  const shapes = new Entries<CanvasShape>(maps.shapes, (id) => readShape(doc, id));
  const arrows = new Entries<CanvasArrow>(maps.arrows, (id) => readArrow(doc, id));
  return () => {
    if (shapes.update()) arrows.retryUnreadable();
    arrows.update();
    return {
      shapes: shapes.list(),
      arrows: arrows.list().filter(({ from, to }) => shapes.has(from) && shapes.has(to)),
    };
  };
}
