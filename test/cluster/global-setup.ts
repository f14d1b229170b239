import { somePostgres, someRedis } from "../support/services.js";

/** The servers that a project's tests share. A test that stops a server starts its own. */
export default async function setup(project) {
  // Tests make a database each, and none of them cuts this server's power.
  const [postgres, redis] = await Promise.all([somePostgres({ fsync: "off", max_connections: 300 }), someRedis()]);
  project.provide("postgresUrl", postgres.url);
  project.provide("redisUrl", redis.url);
  return () => Promise.all([postgres.close(), redis.close()]);
}
