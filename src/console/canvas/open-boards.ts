// Canvases stay open after their pane has gone, so that their undo history, view and unsent edits are not lost.

import type { Canvas, Client } from "../../client/index.js";
import { sessionView } from "../session/session.js";
import { Board } from "./board.js";
import { openWithBackup } from "./edit-backup.js";

/** Each takes a socket, and memory here and in the hub. */
const MAX_OPEN = 8;

export type OpenResult = { canvas: Canvas; board: Board; userName: string } | { error: Error };

function closeWhenStored(result: OpenResult): void {
  if ("canvas" in result) result.canvas.flush().then(result.canvas.close, result.canvas.close);
}

/** The canvases that one client has open. Signing out closes them all. */
class OpenBoards {
  /** The one used longest ago comes first. */
  readonly #open = new Map<string, Promise<OpenResult>>();
  readonly #signedIn = new AbortController();

  constructor(private readonly client: Client) {
    const unsubscribe = sessionView.subscribe(() => {
      const session = sessionView.getSnapshot();
      if ("client" in session && session.client === client) return;
      unsubscribe();
      this.#signedIn.abort();
    });
  }

  /** Returns the canvas that is open already, unless that has failed or ended. */
  open(agentId: string, canvasId: string): Promise<OpenResult> {
    const key = `${agentId} ${canvasId}`;
    const opening = this.#open.get(key) ?? this.#connect(agentId, canvasId, () => this.#forget(key, opening));
    this.#open.delete(key);
    this.#open.set(key, opening);
    for (const [oldKey, old] of [...this.#open].slice(0, -MAX_OPEN)) {
      this.#open.delete(oldKey);
      void old.then(closeWhenStored);
    }
    return opening;
  }

  #forget(key: string, opening: Promise<OpenResult>): void {
    if (this.#open.get(key) === opening) this.#open.delete(key);
  }

  async #connect(agentId: string, canvasId: string, onEnd: () => void): Promise<OpenResult> {
    const { client } = this;
    const { signal } = this.#signedIn;
    try {
      const { owner, userId } = await client.me();
      const canvas = await openWithBackup(agentId, canvasId, () => client.openCanvas({ agentId, canvasId, signal }));
      canvas.subscribe(() => canvas.getSnapshot().status === "closed" && onEnd());
      // Others see this person only while the pane is shown.
      canvas.awareness.setLocalState(null);
      return { canvas, board: new Board(canvas.doc), userName: owner ? "Owner" : (userId ?? "Guest") };
    } catch (error) {
      onEnd();
      return { error: error as Error };
    }
  }
}

const boardsByClient = new WeakMap<Client, OpenBoards>();

export function openBoards(client: Client): OpenBoards {
  const boards = boardsByClient.get(client) ?? new OpenBoards(client);
  boardsByClient.set(client, boards);
  return boards;
}
