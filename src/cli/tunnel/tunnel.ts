// Keeps the user's own tunnel program running for as long as the hub does.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { startSupervisor } from "../../adapters/acp/start-supervisor.js";
import type { SupervisorEvent } from "../../adapters/acp/supervisor.js";
import { childEnvironment } from "../../harness/index.js";
import { backoffMs } from "../../net/backoff.js";
import { pause } from "../../net/pause.js";
import { unlessAborted, within } from "../../net/waiting.js";
import { messageOf } from "../../protocol/errors.js";
import { shuttingDown } from "../signals.js";
import { TunnelError, type TunnelProgram } from "./programs.js";

const ADDRESS_WAIT_MS = 60_000;
const MAX_RESTART_DELAY_MS = 30_000;
/** A run that lasted this long counts as good, and the backoff starts again. */
const STEADY_MS = 60_000;

/** One run of the program, under a supervisor that ends it even if this process is killed. */
interface Run {
  address: Promise<string>;
  ended: Promise<unknown>;
  end(): Promise<unknown>;
}

function run(program: TunnelProgram, hubUrl: string): Run {
  const { command } = program;
  const supervisor = startSupervisor(
    { mark: randomUUID(), command, args: program.args(new URL(hubUrl)) },
    { env: childEnvironment(), stdio: ["ignore", "pipe", "pipe", "ipc"] },
  );
  const outputs = [supervisor.stdout, supervisor.stderr].map((input) => createInterface(input as Readable));
  const ended = Promise.all([once(supervisor, "exit"), ...outputs.map((lines) => once(lines, "close"))]);
  let lastLine = "it printed nothing";
  const printed = new Promise<string>((resolve, reject) => {
    const fail = (why: string): void => reject(new TunnelError(why));
    function read(line: string): void {
      lastLine = line.trim() || lastLine;
      for (const [pattern, advice] of program.problems) {
        const match = pattern.exec(line);
        if (match) fail(advice(match));
      }
      const [address] = program.address.exec(line) ?? [];
      if (address) resolve(address);
    }
    for (const lines of outputs) lines.on("line", read);
    supervisor.on("message", (event: SupervisorEvent) => {
      if (event.type !== "failed") return;
      const isMissing = event.code === "ENOENT";
      fail(
        isMissing
          ? `${command} is not on PATH; install it from ${program.source}`
          : `cannot run ${command}: ${event.message}`,
      );
    });
    ended.then(() => fail(`${command} ended without giving an address: ${lastLine}`), reject);
  });
  const address = within(printed, ADDRESS_WAIT_MS).then(
    (found) => found ?? Promise.reject(new TunnelError(`${command} gave no address in a minute: ${lastLine}`)),
  );
  function end(): Promise<unknown> {
    if (supervisor.connected) supervisor.disconnect();
    return ended;
  }
  return { address, ended, end };
}

export interface TunnelListener {
  /** Hears the first address, and each later one that differs. */
  onAddress(address: string): void;
  onTrouble(message: string): void;
}

/** Resolves, once the tunnel has an address, with the function that ends it. Only that first start can reject. */
export async function openTunnel(
  program: TunnelProgram,
  hubUrl: string,
  { onAddress, onTrouble }: TunnelListener,
): Promise<() => Promise<void>> {
  let current = run(program, hubUrl);
  let address = await unlessAborted(current.address, shuttingDown)
    .then((found) => found ?? Promise.reject(new TunnelError(`interrupted before ${program.command} gave an address`)))
    .catch((error: unknown) => current.end().then(() => Promise.reject(error)));
  onAddress(address);
  const closing = new AbortController();
  const { signal } = closing;

  async function keepRunning(): Promise<void> {
    let lastTrouble: string | undefined;
    for (let failures = 1; ; failures++) {
      const startedAt = performance.now();
      let trouble = `${program.command} has ended`;
      try {
        const latest = await unlessAborted(current.address, signal);
        if (latest && latest !== address) onAddress(latest);
        address = latest ?? address;
        await unlessAborted(current.ended, signal);
      } catch (error) {
        trouble = messageOf(error);
      }
      await current.end();
      if (signal.aborted) return;
      if (performance.now() - startedAt > STEADY_MS) failures = 1;
      if (failures === 1 || trouble !== lastTrouble) onTrouble(`${trouble}; the tunnel will be started again`);
      lastTrouble = trouble;
      await pause(backoffMs(failures, MAX_RESTART_DELAY_MS), signal);
      if (signal.aborted) return;
      current = run(program, hubUrl);
    }
  }

  const running = keepRunning();
  return () => {
    closing.abort();
    return running;
  };
}
