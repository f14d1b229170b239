// The table `storageUse` is kept by triggers, so it is right whatever adds, changes or deletes a row.
// This is part of format 2: once that is released, a change here needs a new format.

import { type Query, statementFor } from "./query.js";

interface Counted {
  table: string;
  /** The column whose changes change `bytes`. */
  sizeColumn?: string;
  /** Whether a row without an `ownerId` may get one later. */
  isAdopted?: true;
  /** What a row counts for. In these expressions, `row` stands for the row. */
  bytes: string;
  ownerId: string;
  agentId: string;
}

const ofConversation = (column: string): string =>
  `(select "${column}" from conversations where id = row."conversationId")`;

const ownColumns = { ownerId: 'row."ownerId"', agentId: 'row."agentId"' };
const ofItsConversation = { ownerId: ofConversation("ownerId"), agentId: ofConversation("agentId") };

/** What a row and its index entries count for, besides what the row holds. */
export const ROW_BYTES = 512;

const COUNTED: Counted[] = [
  {
    table: "conversations",
    sizeColumn: "settings",
    bytes: `${ROW_BYTES} + coalesce(length(row.settings), 0)`,
    ...ownColumns,
  },
  { table: "messages", sizeColumn: "size", bytes: `${ROW_BYTES} + row.size`, ...ownColumns },
  { table: "attachments", bytes: `${ROW_BYTES} + row.size`, ...ofItsConversation },
  // Of the credentials, only share links have a conversation. The others expire.
  { table: "credentials", bytes: `${ROW_BYTES}`, ...ofItsConversation },
  {
    table: "canvases",
    isAdopted: true,
    sizeColumn: "size",
    bytes: `${ROW_BYTES} + row.size`,
    ownerId: `coalesce(${ofItsConversation.ownerId}, row."ownerId")`,
    agentId: ownColumns.agentId,
  },
];

/** Adds what a `select` of an owner, an agent and a number of bytes gives. */
const add = (select: string): string => `
  insert into "storageUse" ("ownerId", "agentId", bytes) ${select}
  on conflict ("ownerId", "agentId") do update set bytes = "storageUse".bytes + excluded.bytes`;

const named = (expression: string, row: string): string => expression.replaceAll("row.", `${row}.`);

function triggersOf({ table, sizeColumn, isAdopted, bytes, ownerId, agentId }: Counted): Query[] {
  const trigger = (verb: string, event: string, row: string, change: string, condition = "true"): Query[] => {
    const name = `count_${table}_${verb}`;
    const head = `create trigger ${name} after ${event} on "${table}" for each row when (${condition})`;
    const body = add(named(`select ${ownerId}, ${agentId}, ${change} where ${ownerId} is not null`, row));
    const procedure = `create function ${name}() returns trigger language plpgsql as $$ begin ${body}; return null; end $$`;
    return [
      statementFor((dialect) => (dialect === "sqlite" ? "select 'SQLite has the body in the trigger'" : procedure)),
      statementFor((dialect) =>
        dialect === "sqlite" ? `${head} begin ${body}; end` : `${head} execute function ${name}()`,
      ),
    ];
  };
  const growth = `(${named(bytes, "new")}) - (${named(bytes, "old")})`;
  return [
    ...trigger("added", "insert", "new", bytes),
    ...trigger("removed", "delete", "old", `-(${bytes})`),
    ...(sizeColumn ? trigger("resized", `update of ${sizeColumn}`, "new", growth, `${growth} != 0`) : []),
    ...(isAdopted ? trigger("adopted", 'update of "ownerId"', "new", bytes, 'old."ownerId" is null') : []),
  ];
}

function countStored({ table, bytes, ownerId, agentId }: Counted): string {
  const select = `select ${ownerId}, ${agentId}, sum(${bytes}) from "${table}" stored where ${ownerId} is not null`;
  return add(named(`${select} group by 1, 2`, "stored"));
}

/**
 * Makes the table, counts what is stored already, and sets the triggers. A user has a row for each agent, so that
 * two agents' commits never wait for each other.
 */
export const countStorageUse: Query[] = [
  statementFor(
    () => `create table "storageUse" (
    "ownerId" text not null, "agentId" text not null, bytes bigint not null, primary key ("ownerId", "agentId"))`,
  ),
  ...COUNTED.flatMap((counted) => [statementFor(() => countStored(counted)), ...triggersOf(counted)]),
];

const switchCounting = (table: string, verb: "enable" | "disable"): Query =>
  statementFor(() => `alter table "${table}" ${verb} trigger count_${table}_added`);

/**
 * The first and the last statements of a transaction that fills an empty PostgreSQL store. Counting row by row would
 * take the square of their number, since each change of a count has to pass its earlier versions.
 */
export const countAfterwards: Record<"first" | "last", Query[]> = {
  first: COUNTED.map(({ table }) => switchCounting(table, "disable")),
  last: COUNTED.flatMap((counted) => [
    statementFor(() => countStored(counted)),
    switchCounting(counted.table, "enable"),
  ]),
};
