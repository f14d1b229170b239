import pg from "pg";
import { onTestFinished } from "vitest";

/** Runs one statement on its own connection, and answers its rows. */
export async function queryPostgres(url, statement) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new database on a PostgreSQL server. It is dropped with the test. */
export async function scratchDatabase(serverUrl) {
  const name = `waggle_${crypto.randomUUID().replaceAll("-", "")}`;
  await queryPostgres(serverUrl, `create database ${name}`);
  onTestFinished(() => queryPostgres(serverUrl, `drop database ${name} with (force)`));
  return Object.assign(new URL(serverUrl), { pathname: name }).href;
}
