// Keeps a session's settings and its conversation's equal. People change the one, and the agent changes the other.

import type { SessionUpdate } from "@agentclientprotocol/sdk";
import type { Setting, SettingValues } from "../../harness/index.js";
import { inFull } from "./agent-process.js";
import type { SessionSettings } from "./session-settings.js";

export class SettingsSync {
  #applying: Promise<unknown> = Promise.resolve();
  #pendingChoices = 0;

  constructor(
    private readonly settings: SessionSettings,
    private readonly publish: (change: { settings: Setting[]; values: SettingValues }) => void,
    private readonly report: (error: Error) => void,
  ) {}

  update(update: SessionUpdate): void {
    const before = this.settings.values;
    this.settings.update(update);
    // Meanwhile the agent echoes each choice, and an echo must not undo a later one.
    if (this.#pendingChoices === 0) this.#publishChangesFrom(before);
  }

  /** Makes the choices so, and answers the settings as they then are. What the agent has not taken is put back. */
  apply(chosen: SettingValues): Promise<Setting[]> {
    this.#pendingChoices++;
    const applying = this.#applying.then(async () => {
      // The model comes first, since it decides which efforts and modes there are.
      const models = this.settings.list.flatMap(({ id, kind }) => (kind === "model" ? id : []));
      for (const id of new Set([...models, ...Object.keys(chosen)])) {
        await this.settings.set(id, chosen[id]).catch((error: unknown) => this.report(inFull(error)));
      }
      if (--this.#pendingChoices === 0) this.#publishChangesFrom(chosen);
      return this.settings.list;
    });
    this.#applying = applying;
    return applying;
  }

  #publishChangesFrom(known: SettingValues): void {
    const settings = this.settings.list;
    const changed = settings.filter(({ id, value }) => id in known && known[id] !== value);
    this.publish({ settings, values: Object.fromEntries(changed.map(({ id, value }) => [id, value])) });
  }
}
