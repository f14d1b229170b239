// The admin key: its hash is in the store, and the key itself in the data folder, for commands on this machine.

import { join } from "node:path";
import type { Core } from "../core.js";
import { newSecret, sha256 } from "../ids.js";
import { ADMIN_KEY_FILE, readLine, writeLine } from "../local-hub.js";
import { adHoc } from "../storage/query.js";
import { readOne, type Session } from "../storage/store.js";
import type { Credentials } from "./credentials.js";
import { ADMIN_KEY, OWNER, SHARE_LINK } from "./person.js";
import { CREDENTIAL_REVOKED } from "./socket-guard.js";

const MIN_LENGTH = 16;

const storedKey = adHoc((db) => db.selectFrom("credentials").select("id").where("kind", "=", ADMIN_KEY.name));

// Whoever had the old key could have signed in or minted tokens with it. Share links are their makers' to revoke.
const deleteAllButShares = adHoc((db) => db.deleteFrom("credentials").where("kind", "!=", SHARE_LINK.name));

/** Throws unless the key is long enough and can be sent in a header. */
export function checkAdminKey(key: string, what: string): void {
  if (key.length >= MIN_LENGTH && /^[!-~]+$/.test(key)) return;
  throw new Error(`${what} must be at least ${MIN_LENGTH} visible ASCII characters, with no spaces`);
}

export class AdminKey {
  /** Unknown on a node that was not given the key, if another node made it. */
  current?: string;

  constructor(
    private readonly core: Core,
    private readonly credentials: Credentials,
    private readonly dataDir: string,
  ) {}

  /** Adopts the given key. Without one, it keeps the store's, or makes the first. */
  settle(given?: string): Promise<void> {
    const { store } = this.core;
    return store.exclusive("admin key", async (session) => {
      const stored = await readOne(session, storedKey);
      const key = given ?? readLine(this.dataDir, ADMIN_KEY_FILE);
      if (key && !given) checkAdminKey(key, `the text of ${join(this.dataDir, ADMIN_KEY_FILE)}`);
      if (key && sha256(key) === stored?.id) this.remember(key);
      // A node must not lock the others out with a stale or missing file. Alone, the file is how a lost key is replaced.
      else if (given || !stored || !store.shared) await this.replace(session, key ?? newSecret("admin"));
    });
  }

  async rotate(): Promise<string> {
    const key = newSecret("admin");
    await this.core.store.exclusive("admin key", (session) => this.replace(session, key));
    return key;
  }

  private async replace(session: Session, key: string): Promise<void> {
    await session.commit([deleteAllButShares, this.credentials.draft(ADMIN_KEY, OWNER, {}, key).write]);
    this.remember(key);
    this.core.bus.publish(CREDENTIAL_REVOKED, null);
  }

  private remember(key: string): void {
    this.current = key;
    if (readLine(this.dataDir, ADMIN_KEY_FILE) !== key) writeLine(this.dataDir, ADMIN_KEY_FILE, key);
  }
}
