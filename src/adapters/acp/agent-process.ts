import type { ChildProcessByStdio } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { childEnvironment, UserFacingError } from "../../harness/index.js";
import { endProcessTree } from "./process-tree.js";
import { startSupervisor } from "./start-supervisor.js";
import type { SupervisorEvent } from "./supervisor.js";

const STDERR_TAIL_LENGTH = 1500;
/** How long the last output may take to arrive. A process that has escaped could hold the pipes open for ever. */
const DRAIN_MS = 2000;

const START_FAILURES: Record<string, string> = {
  ENOENT: "was not found; install it, or give its full path",
  EACCES: "cannot be run: it is not an executable file",
};

export interface Launch {
  command: string;
  args: readonly string[];
  cwd: string;
  env?: Record<string, string | undefined>;
  /** A folder that must not be left behind if this process is killed. */
  scratch: string;
}

/** A coding agent's failure. Its message is for the people in the conversation, and its cause for the operator. */
export class AgentError extends UserFacingError {
  declare readonly cause: Error;
  wantsLogin = false;
}

/** The error with all its details, for where only the operator reads it. */
export const inFull = (error: unknown): Error => (error instanceof AgentError ? error.cause : (error as Error));

/** One run of a coding agent's command, under a supervisor. */
export class AgentProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves when it and all that it started have gone. */
  readonly ended: Promise<void>;
  /** Why it is not running, as the rest of a sentence, if it has ended by itself. */
  exitReason: string | undefined;
  failedToStart = false;
  readonly #command: string;
  readonly #supervisor: ChildProcessByStdio<Writable, Readable, Readable>;
  #stderr = "";

  constructor({ command, args, cwd, env, scratch }: Launch) {
    const mark = randomUUID();
    const supervisor = startSupervisor(
      { mark, command, args, scratch },
      { cwd, env: childEnvironment(env), stdio: ["pipe", "pipe", "pipe", "ipc"] },
    ) as ChildProcessByStdio<Writable, Readable, Readable>;
    this.#command = command;
    this.#supervisor = supervisor;
    // A write to an agent that has gone fails, and `exitReason` says why.
    this.stdin = supervisor.stdin.on("error", () => {});
    this.stdout = supervisor.stdout;
    supervisor.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_LENGTH);
    });
    let pid: number | undefined;
    supervisor.on("message", (event: SupervisorEvent) => {
      if (event.type === "started") pid = event.pid;
      else this.exitReason = exitReasonOf(event);
      this.failedToStart = event.type === "failed";
    });
    supervisor.on("error", ({ message }) => {
      this.failedToStart = true;
      this.exitReason ??= `could not be started in ${cwd}: ${message}`;
    });
    let sweeping: Promise<void> | undefined;
    supervisor.on("exit", (code) => {
      if (code !== 0 && pid) sweeping = endProcessTree({ pid, mark });
      setTimeout(() => [supervisor.stdout, supervisor.stderr].map((pipe) => pipe.destroy()), DRAIN_MS).unref();
    });
    this.ended = new Promise((resolve) => supervisor.on("close", () => resolve(sweeping)));
  }

  /**
   * An error about this agent. Both texts are the rest of a sentence. Whatever the agent has printed belongs in
   * `details`, since it can hold secrets, or be about another conversation.
   */
  error(summary: string, details = summary): AgentError {
    const tail = stripVTControlCharacters(this.#stderr).trim().toWellFormed();
    const said = tail && `. The end of its standard error:\n${tail}`;
    const cause = new Error(`${JSON.stringify(this.#command)} ${details}${said}`);
    return new AgentError(`The coding agent ${summary}.`, { cause });
  }

  stop(): Promise<void> {
    this.#supervisor.kill();
    return this.ended;
  }
}

function exitReasonOf(event: Exclude<SupervisorEvent, { type: "started" }>): string {
  if (event.type === "failed") return START_FAILURES[event.code ?? ""] ?? `could not be started: ${event.message}`;
  return event.signal ? `was ended by ${event.signal}` : `exited with code ${event.code}`;
}
