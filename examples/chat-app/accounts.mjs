// Accounts in a file, and sessions in memory. Put your own sign-in in place of this.

import { randomBytes, randomUUID, scrypt, timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";

export const SESSION_SECONDS = 7 * 24 * 3600;
const TRIES_A_MINUTE = 10;

/** A refusal whose message is meant for the user. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const hashOf = (password, salt) => promisify(scrypt)(password, salt, 32, { N: 2 ** 14, r: 8, p: 5 });

export function openAccounts(file) {
  const accounts = new Map(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : []);
  const sessions = new Map();
  const tries = new Map();
  setInterval(() => tries.clear(), 60_000).unref();

  function startSession(account) {
    const session = randomBytes(32).toString("base64url");
    sessions.set(session, account);
    setTimeout(() => sessions.delete(session), SESSION_SECONDS * 1000).unref();
    return session;
  }

  return {
    async signUp(name, password) {
      if (!/^[\w.-]{1,64}$/.test(name)) throw new Refusal(400, "A name has up to 64 letters, digits, dots or dashes.");
      if (password.length < 8) throw new Refusal(400, "A password has at least 8 characters.");
      const salt = randomBytes(16).toString("hex");
      const hash = (await hashOf(password, salt)).toString("hex");
      if (accounts.has(name)) throw new Refusal(409, "That name is taken.");
      // The hub knows a user by this id, so whoever gets the name later does not get the conversations.
      const account = { id: randomUUID(), name, plan: "standard", salt, hash };
      accounts.set(name, account);
      writeFileSync(`${file}.new`, JSON.stringify([...accounts]), { mode: 0o600 });
      renameSync(`${file}.new`, file);
      return startSession(account);
    },

    async signIn(name, password) {
      const account = accounts.get(name);
      if (account) {
        tries.set(name, (tries.get(name) ?? 0) + 1);
        if (tries.get(name) > TRIES_A_MINUTE) throw new Refusal(429, "Too many tries. Wait a minute.");
        const hash = await hashOf(password, account.salt);
        if (timingSafeEqual(hash, Buffer.from(account.hash, "hex"))) return startSession(account);
      }
      throw new Refusal(401, "The name or the password is wrong.");
    },

    signOut: (session) => sessions.delete(session),

    accountOf(session) {
      if (!sessions.has(session)) throw new Refusal(401, "Sign in first.");
      return sessions.get(session);
    },
  };
}
