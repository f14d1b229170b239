// What every connection to PostgreSQL has in common: its settings, its statements and its errors.

import pg from "pg";
import { Refusal } from "../../protocol/errors.js";
import { reasonOf } from "../service-url.js";
import type { Query } from "./query.js";
import { Conflict } from "./store.js";

export const CONNECT_MS = 5000;
const STATEMENT_MS = 15_000;

/** How long work may wait for a free connection. A burst that queues is no outage. */
const QUEUE_MS = 60_000;

/** How long a paused or vanished node can keep others from an agent or a canvas. */
const IDLE_TRANSACTION_MS = 5000;

// Read-only by default, so that pipelined writes cannot land one by one behind a `begin` that failed.
// A prepared statement keeps its plan, and one made while a table was small must not scan it when it has grown.
const SETTINGS = `
  set default_transaction_isolation = 'read committed';
  set default_transaction_read_only = on;
  set statement_timeout = ${STATEMENT_MS};
  set idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_MS};
  set tcp_user_timeout = ${STATEMENT_MS};
  set enable_seqscan = off;
  set jit = off;
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

/** A pool has one time limit for both queueing and connecting, so its clients set their own. */
class ImpatientClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super({ ...config, connectionTimeoutMillis: CONNECT_MS });
  }
}

/** Connections that send a statement without waiting for the answer to the one before. */
export function openPool(url: string, max: number, onError: (error: Error) => void): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: "waggle",
    max,
    types,
    pipeline: true,
    Client: ImpatientClient,
    connectionTimeoutMillis: QUEUE_MS,
    // Later than the server's own limit, so it only ends the wait for a server that has gone silent.
    query_timeout: STATEMENT_MS + CONNECT_MS,
    idleTimeoutMillis: 60_000,
    onConnect: (client) => client.on("error", onError).query(SETTINGS),
  });
  // The connection's own listener has heard the same error.
  return pool.on("error", () => {});
}

type Prepared = { name: string; text: string };
const prepared = { plain: new Map<string, Prepared>(), guarded: new Map<string, Prepared>() };

/** A query as a named statement, which each connection parses once. */
export function statementOf(query: Query): pg.QueryConfig {
  const { sql, values } = query.compile("postgres");
  // PostgreSQL would refuse it too, but would spoil the transaction that others' writes share.
  if (values.some((value) => typeof value === "string" && value.includes("\0"))) {
    throw new Refusal("invalid_text", "a name or an id cannot hold the character NUL");
  }
  const kind = query.mustChange ? "guarded" : "plain";
  let known = prepared[kind].get(sql);
  if (!known) {
    // Dividing by the count makes the server fail the transaction, so `commit` need not wait for the answer.
    const text = query.mustChange ? `with changed as (${sql} returning 1) select 1 / count(*) from changed` : sql;
    known = { name: `${kind}${prepared[kind].size}`, text };
    prepared[kind].set(sql, known);
  }
  return { name: known.name, text: known.text, values };
}

/** The SQLSTATE of an error that the server sent. */
export const stateOf = (error: unknown): string | undefined =>
  error instanceof pg.DatabaseError ? error.code : undefined;

/** Connections, resources, shutdowns and timeouts, I/O, logins, a missing database, and a standby. */
const OUT_OF_REACH = /^(08|53|57|58|28|3D|25P03|55P03|25006|0A000)/;

/** The store's error for one of pg's, whose other members may quote a row and so must not reach a log. */
export function errorOf(error: unknown): Error {
  const state = stateOf(error);
  const reason = reasonOf(error);
  if (state === "23505" || state === "23503") return new Conflict(reason);
  if (state === "22012") return new Conflict("a guarded write changed nothing");
  if (state === "40P01") return new Refusal("busy", "two writes got in each other's way; try again");
  if (state === "53100") return new Refusal("store_full", "the database's disk is full, so nothing was stored");
  if (state && !OUT_OF_REACH.test(state)) return new Error(`the database refused a statement: ${reason}`);
  // Anyone may be shown the refusal, so only its cause names hosts and users.
  return Object.assign(new Refusal("store_unavailable", "the hub cannot reach its database; try again shortly"), {
    cause: new Error(reason),
  });
}
