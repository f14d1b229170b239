// Queries are written once, with Kysely, and compiled once for each database.

import {
  type Compilable,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryCompiler,
  SqliteQueryCompiler,
} from "kysely";
import type { Tables } from "./tables.js";

export type Dialect = "sqlite" | "postgres";

/** A statement with its values, which gives rows of type `Row`. */
export interface Query<Row = unknown> {
  compile(dialect: Dialect): { sql: string; values: unknown[] };
  /** Its commit fails with `Conflict` unless it changes a row. */
  mustChange?: true;
  /** Its commit may use the room that the store keeps for deleting on a full disk. */
  mayUseReserve?: true;
  /** Never set; it only carries the type. */
  row?: Row;
}

function builderOf(compiler: QueryCompiler): Kysely<Tables> {
  return new Kysely<Tables>({
    dialect: {
      createQueryCompiler: () => compiler,
      // Nothing runs through Kysely, so the rest only has to exist.
      createDriver: () => new DummyDriver(),
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (db) => new PostgresIntrospector(db),
    },
  });
}

const builders: Record<Dialect, Kysely<Tables>> = {
  sqlite: builderOf(new SqliteQueryCompiler()),
  postgres: builderOf(new PostgresQueryCompiler()),
};

/** Stands for one parameter while a query is compiled. */
class Slot {
  constructor(readonly name: string) {}
}

/**
 * Declares a query. `build` runs once, on stand-ins for the parameters: it may place them, but not look at them,
 * and every call must name the same parameters.
 */
export function query<Params extends object, Row>(
  build: (db: Kysely<Tables>, params: Params) => Compilable<Row>,
): (params: Params) => Query<Row> {
  const compiled: Partial<Record<Dialect, { sql: string; parameters: readonly unknown[] }>> = {};
  return (params) => ({
    compile(dialect) {
      compiled[dialect] ??= build(builders[dialect], slotsFor(params)).compile();
      const { sql, parameters } = compiled[dialect];
      const values = parameters.map((slot) => (slot instanceof Slot ? params[slot.name as keyof Params] : slot));
      return { sql, values };
    },
  });
}

function slotsFor<Params extends object>(params: Params): Params {
  return Object.fromEntries(Object.keys(params).map((name) => [name, new Slot(name)])) as Params;
}

/** A statement that is compiled where it is used, for migrations and other rare work. */
export function adHoc<Row>(build: (db: Kysely<Tables>, dialect: Dialect) => Compilable<Row>): Query<Row> {
  return {
    compile(dialect) {
      const { sql, parameters } = build(builders[dialect], dialect).compile();
      return { sql, values: [...parameters] };
    },
  };
}

/** A statement that is written out for each database. */
export const statementFor = (text: (dialect: Dialect) => string): Query => ({
  compile: (dialect) => ({ sql: text(dialect), values: [] }),
});

/** Turns a write into a compare-and-swap. */
export function mustChange(write: Query): Query {
  return { ...write, mustChange: true };
}

/** Lets a write's whole commit succeed on a full disk. It is for deleting, and for what it takes to get there. */
export function evenWhenFull(write: Query): Query {
  return { ...write, mayUseReserve: true };
}
