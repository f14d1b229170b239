// A node's own connection to the database. It reads the clock, and holds the lock that says who else may be there:
// nodes with Redis share it, and one without holds it alone, since it could not hear the others.

import type pg from "pg";
import { CONNECT_MS, stateOf } from "./postgres-connection.js";

/** Locks named by two numbers are apart from those named by one, which transactions take. */
const LOCK = "1463896903, 1";

/** A node that has just ended may hold the lock a moment longer. */
const LOCK_WAIT_MS = 2000;

/** The server ends the connection, and frees the lock, of a node that has not pinged for this long. */
const SILENCE_MS = 15_000;

const CLOCK = {
  name: "clock",
  text: "select extract(epoch from clock_timestamp()) * 1000 as now",
  query_timeout: CONNECT_MS,
};

const ROLES = {
  node: { lock: "pg_advisory_lock_shared", refusal: "a hub without Redis is using it; give that hub this --redis-url" },
  alone: { lock: "pg_advisory_lock", refusal: "another hub is using it; stop it, or give every hub one --redis-url" },
  copy: { lock: "pg_advisory_lock", refusal: "a hub is using it; stop that hub, and name a new database" },
};

/** Who opens the database: one of several nodes with Redis, a hub without, or `waggle migrate`. */
export type Role = keyof typeof ROLES;

/** What a node with Redis shows to the others, as the name of its connection. */
export type NodeStatus = { id: string; beats: number };

/** Shows this node's status, and gives that of every other node. */
export type NodeList = (own: NodeStatus) => Promise<NodeStatus[]>;

const SHOW_STATUS = "select set_config('application_name', 'waggle node ' || $1::text || ' ' || $2::text, false)";
const STATUSES = `
  select split_part(application_name, ' ', 3) as id, split_part(application_name, ' ', 4)::bigint as beats
  from pg_stat_activity
  where datname = current_database() and application_name ~ '^waggle node \\w+ \\d+$'`;

export class Membership {
  private client?: pg.PoolClient;
  private pinging?: Promise<void>;
  /** The database's clock, less `performance.now()`. */
  private offset = 0;

  constructor(
    private readonly pool: pg.Pool,
    private readonly role: Role,
  ) {}

  now(): number {
    return Math.round(performance.now() + this.offset);
  }

  /** Joins if need be, and reads the clock. Callers share a round trip, so a flood of health checks costs one. */
  ping(): Promise<void> {
    this.pinging ??= this.readClock().finally(() => {
      this.pinging = undefined;
    });
    return this.pinging;
  }

  readonly listNodes: NodeList = async ({ id, beats }) => {
    const { client } = this;
    // Showing comes first, so of two nodes that start together at least one sees the other.
    await client?.query(SHOW_STATUS, [id, beats]);
    const rows: NodeStatus[] = (await client?.query(STATUSES))?.rows ?? [];
    return rows.filter((row) => row.id !== id);
  };

  async close(): Promise<void> {
    await this.pinging?.catch(() => {});
    this.leave();
    await this.pool.end();
  }

  private async readClock(): Promise<void> {
    try {
      const client = this.client ?? (await this.join());
      const sentAt = performance.now();
      const { now } = (await client.query(CLOCK)).rows[0];
      // The clock was read between the question and the answer, so a slow answer moves no offset that was right.
      this.offset = Math.min(Math.max(this.offset, now - performance.now()), now - sentAt);
    } catch (error) {
      this.leave();
      throw error;
    }
  }

  private async join(): Promise<pg.PoolClient> {
    const { lock, refusal } = ROLES[this.role];
    const client = await this.pool.connect();
    this.client = client.once("error", () => this.client === client && this.leave());
    try {
      await client.query(`
        set idle_session_timeout = ${SILENCE_MS};
        set lock_timeout = ${LOCK_WAIT_MS};
        select ${lock}(${LOCK})`);
    } catch (error) {
      throw stateOf(error) === "55P03" ? new Error(refusal) : error;
    }
    return client;
  }

  private leave(): void {
    this.client?.release(true);
    this.client = undefined;
  }
}
