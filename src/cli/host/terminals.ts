import type { AgentKeyPair, ServedAgent, SharedTerminal } from "../../harness/index.js";
import { shareTerminal, UserFacingError } from "../../harness/index.js";

const MAX_TERMINALS = 64;

/** What the terminals of a host share. */
export interface TerminalLink {
  hubUrl: string;
  keys: AgentKeyPair;
  authority: ServedAgent["authority"];
  env: Record<string, string>;
  onError(error: Error): void;
}

/** A shell for each conversation, from when someone first opens it until the conversation is archived or deleted. */
export class Terminals {
  readonly #shared = new Map<string, Promise<SharedTerminal>>();

  async open(link: TerminalLink, conversationId: string, cwd: string): Promise<void> {
    let sharing = this.#shared.get(conversationId);
    if (!sharing) {
      if (this.#shared.size >= MAX_TERMINALS) {
        throw new UserFacingError(`${MAX_TERMINALS} conversations have a terminal on this host. Archive one of them.`);
      }
      sharing = shareTerminal({ ...link, conversationId, cwd });
      this.#shared.set(conversationId, sharing);
      sharing.catch(() => this.#shared.delete(conversationId));
    }
    await sharing;
  }

  async close(conversationId: string): Promise<void> {
    const sharing = this.#shared.get(conversationId);
    this.#shared.delete(conversationId);
    await (await sharing?.catch(() => undefined))?.close();
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.#shared.keys()].map((id) => this.close(id)));
  }
}
