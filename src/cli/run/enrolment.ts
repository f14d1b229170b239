// On each hub, one agent for each folder and command, and one for the host. Its key, in the data folder, is all that it remembers.

import { createHash } from "node:crypto";
import { existsSync, renameSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { type Client, HubError } from "../../client/index.js";
import { type AgentKeyPair, HarnessProtocolError, loadAgentKeyPair, signedRequest } from "../../harness/index.js";
import { RUNTIME_PATHS } from "../../protocol/runtime-api.js";
import { note } from "../output.js";
import { thisService } from "../service/this-service.js";

/** Commands that only start another program, which is the one worth naming. */
const LAUNCHERS = /^(npx|pnpx|bunx|uvx|node|bun|python3?)$/;
const NAME_LENGTH = 80;
const MAX_NAME_TRIES = 5;

/** What an agent is enrolled for. */
export interface Job {
  dataDir: string;
  /** Tells it from the others that keep their keys in this data folder. */
  identity: unknown[];
  /** What to call it in a sentence. */
  subject: string;
  defaultName: string;
}

export function runJob(dataDir: string, cwd: string, commandLine: readonly string[]): Job {
  const words = commandLine.filter((word) => !word.startsWith("-")).map((word) => basename(word));
  const program = (words.find((word) => !LAUNCHERS.test(word)) ?? words[0] ?? "agent").replace(/(?<=.)[@.].*$/, "");
  const defaultName = nameFrom(`${basename(cwd)}-${program}`);
  return { dataDir, identity: [cwd, commandLine], subject: "the agent of this folder and command", defaultName };
}

/** A host keeps its conversations when its roots change. */
export function hostJob(dataDir: string): Job {
  return { dataDir, identity: ["host"], subject: "this host", defaultName: nameFrom(hostname().replace(/\..*/, "")) };
}

export interface Enrolled {
  agentId: string;
  keys: AgentKeyPair;
  /** What to call it when speaking to a person. */
  label: string;
}

/** Finds the job's agent on the local hub, or adds one. */
export async function enrolLocally(job: Job, admin: Client, wanted: string | undefined): Promise<Enrolled> {
  // The local hub goes by its data folder, since its port may change.
  const keyFile = keyFileOf(job, "local");
  const known = await recall(keyFile, admin.hubUrl);
  if (!known && existsSync(keyFile)) {
    // Only a person may undo a revocation, and not a restart.
    if (thisService.current?.hasBeenOnline)
      throw new Error(`${job.subject} has been revoked; run "waggle service install" again to join as a new one`);
    note("this agent was revoked, so it joins as a new one, with a new key");
  }
  const enrolled = known ?? (await withNewKey(keyFile, admin.hubUrl, (keys) => addAgent(admin, keys, job, wanted)));
  const name = (await admin.listAgents()).find(({ id }) => id === enrolled.agentId)?.name;
  if (known && wanted && wanted !== name)
    note(`this agent already has the name "${name}"; revoke it to choose another`);
  return { ...enrolled, label: `"${name}"` };
}

/** Finds the job's agent on another hub, or spends the token on it. */
export async function enrolByToken(job: Job, hubUrl: string, token: string | undefined): Promise<Enrolled> {
  const keyFile = keyFileOf(job, hubUrl);
  const known = await recall(keyFile, hubUrl);
  if (known && token) note(`${job.subject} is already enrolled as ${known.agentId}, so --token is not used`);
  if (known) return { ...known, label: known.agentId };
  if (!token) {
    const problem = existsSync(keyFile) ? "has been revoked" : "is not enrolled yet";
    const advice = 'run "waggle agents add NAME" there, and pass its token as --token';
    throw new Error(`${job.subject} ${problem} on ${hubUrl}; ${advice}`);
  }
  const enrolled = await withNewKey(keyFile, hubUrl, (keys) => enrol(hubUrl, keys, token.trim()));
  return { ...enrolled, label: enrolled.agentId };
}

function keyFileOf({ dataDir, identity }: Job, hub: string): string {
  const digest = createHash("sha256")
    .update(JSON.stringify([hub, ...identity]))
    .digest("hex");
  return join(dataDir, "agents", `${digest.slice(0, 32)}.key`);
}

async function enrol(hubUrl: string, keys: AgentKeyPair, token: string): Promise<string> {
  const answer = await signedRequest({ hubUrl, keys, method: "POST", path: RUNTIME_PATHS.enroll, body: { token } });
  return Object(answer).agentId;
}

/** The agent that a stored key belongs to. A hub tells that to a key that it knows, whatever the token. */
async function recall(keyFile: string, hubUrl: string): Promise<Omit<Enrolled, "label"> | undefined> {
  if (!existsSync(keyFile)) return undefined;
  const keys = loadAgentKeyPair(keyFile);
  try {
    return { keys, agentId: await enrol(hubUrl, keys, "none") };
  } catch (error) {
    if (error instanceof HarnessProtocolError && error.code === "unauthenticated") return undefined;
    throw error;
  }
}

/** A revoked key may have leaked, so it is never enrolled again. The new one counts once the hub has taken it. */
async function withNewKey(
  keyFile: string,
  hubUrl: string,
  enrolKey: (keys: AgentKeyPair) => Promise<string>,
): Promise<Omit<Enrolled, "label">> {
  const draft = `${keyFile}.new`;
  // The hub may have taken the draft of an earlier try, whose answer was lost.
  const earlier = await recall(draft, hubUrl);
  const keys = loadAgentKeyPair(draft);
  const agentId = earlier?.agentId ?? (await enrolKey(keys));
  renameSync(draft, keyFile);
  return { keys, agentId };
}

async function addAgent(admin: Client, keys: AgentKeyPair, job: Job, wanted: string | undefined): Promise<string> {
  for (let tries = 1; ; tries++) {
    const taken = new Set((await admin.listAgents()).map(({ name }) => name.normalize().toLowerCase()));
    const stem = job.defaultName;
    let name = wanted ?? stem;
    for (let n = 2; !wanted && taken.has(name.normalize().toLowerCase()); n++) name = `${stem}-${n}`;
    try {
      return (await admin.addAgent({ name, publicKey: Buffer.from(keys.publicKey).toString("base64") })).id;
    } catch (error) {
      // Another `waggle run` may have taken the name in the meantime.
      const isClash = error instanceof HubError && error.code === "already_exists";
      if (wanted || !isClash || tries === MAX_NAME_TRIES) throw error;
    }
  }
}

function nameFrom(text: string): string {
  const name = text.replace(/[^\p{L}\p{M}\p{N}_.]+/gu, "-").replace(/^-|-$/g, "");
  return name.slice(0, NAME_LENGTH).toWellFormed() || "agent";
}
