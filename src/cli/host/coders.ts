// A host's coding agents: one for each workspace, as `waggle run` would start it there.

import { mkdir, stat } from "node:fs/promises";
import { type AcpAgentOptions, type Coder, startCoder } from "../../adapters/acp/acp-agent.js";
import { type Offer, UserFacingError } from "../../harness/index.js";
import { Turns } from "../../hub/turns.js";
import { type Workspace, workingFolder } from "../../protocol/workspaces.js";
import type { AgentCommands } from "./agent-commands.js";
import type { Roots } from "./roots.js";
import type { Worktrees } from "./worktrees.js";

/** For how long what an agent offers is taken to stay the same. */
const KEEP_OFFER_MS = 10 * 60_000;

/** What a host works with. */
export interface Machine {
  roots: Roots;
  worktrees: Worktrees;
  commands: AgentCommands;
  /** Where an agent is asked for its settings, since in a project it would run that project's hooks. */
  emptyFolder: string;
  agentOptions: Pick<AcpAgentOptions, "startTimeoutMs" | "idleTimeoutMs" | "onError">;
}

const keyOf = (workspace: Workspace): string => JSON.stringify([workspace.agent, workingFolder(workspace)]);

export function requireWorkspace(workspace: Workspace | undefined): Workspace {
  if (workspace) return workspace;
  throw new UserFacingError("This conversation has no folder on the host. Start a new one.");
}

export class Coders {
  /** Each with the inode of its folder. */
  readonly #started = new Map<string, { coder: Coder; inode: bigint }>();
  /** The workspace of each prompt that is being answered. */
  readonly #answering = new Set<{ key: string }>();
  readonly #offers = new Map<string, Promise<Offer>>();
  /** Making a workspace ready and vacating it never overlap. */
  readonly #turns = new Turns();
  readonly #closing = new AbortController();

  constructor(private readonly machine: Machine) {}

  get all(): Coder[] {
    return [...this.#started.values()].map(({ coder }) => coder);
  }

  started(workspace: Workspace): Coder | undefined {
    return this.#started.get(keyOf(workspace))?.coder;
  }

  /** The working folder, if it is there and still inside the roots. It makes and starts nothing. */
  async folderOf(workspace: Workspace): Promise<string> {
    const { folder, worktree } = workspace;
    await (worktree ? this.machine.worktrees.require(folder, worktree) : this.machine.roots.resolve(folder));
    return workingFolder(workspace);
  }

  /** The same, but it makes a worktree that is missing. */
  makeFolder(workspace: Workspace): Promise<string> {
    return this.#turns.take(keyOf(workspace), () => this.#makeFolder(workspace));
  }

  /** The workspace's coding agent, which is started if need be. */
  open(workspace: Workspace): Promise<Coder> {
    const key = keyOf(workspace);
    return this.#turns.take(key, async () => {
      const cwd = await this.#makeFolder(workspace);
      const { ino: inode } = await stat(cwd, { bigint: true });
      const running = this.#started.get(key);
      if (running?.inode === inode) return running.coder;
      // If its folder has been deleted and made again, it is still in the old one.
      await this.#end(key);
      const coder = await this.#start(workspace.agent, cwd);
      this.#started.set(key, { coder, inode });
      return coder;
    });
  }

  /** Runs a turn, during which the workspace is not vacated. */
  async answer(workspace: Workspace, turn: (coder: Coder) => Promise<void>): Promise<void> {
    const mark = { key: keyOf(workspace) };
    this.#answering.add(mark);
    try {
      await turn(await this.open(workspace));
    } finally {
      this.#answering.delete(mark);
    }
  }

  /** Ends the workspace's agent and removes its worktree, if that loses nothing. Answers a sentence on what stays. */
  vacate(workspace: Workspace): Promise<string | undefined> {
    const key = keyOf(workspace);
    return this.#turns.take(key, async () => {
      if ([...this.#answering].some((mark) => mark.key === key)) return undefined;
      await this.#end(key);
      return workspace.worktree && this.machine.worktrees.remove(workspace.folder, workspace.worktree);
    });
  }

  /** What an agent offers outside any project. */
  offerOf(name: string): Promise<Offer> {
    const known = this.#offers.get(name);
    if (known) return known;
    const asking = this.#askForOffer(name);
    this.#offers.set(name, asking);
    const forget = (): unknown => this.#offers.delete(name);
    asking.then(() => setTimeout(forget, KEEP_OFFER_MS).unref(), forget);
    return asking;
  }

  async close(): Promise<void> {
    this.#closing.abort(new UserFacingError("The host is shutting down."));
    await Promise.all(this.all.map((coder) => coder.close()));
  }

  async #end(key: string): Promise<void> {
    const running = this.#started.get(key);
    this.#started.delete(key);
    await running?.coder.close();
  }

  async #askForOffer(name: string): Promise<Offer> {
    await mkdir(this.machine.emptyFolder, { recursive: true });
    const coder = await this.#start(name, this.machine.emptyFolder);
    return coder.offer().finally(coder.close);
  }

  async #makeFolder(workspace: Workspace): Promise<string> {
    const { folder, worktree } = workspace;
    await (worktree ? this.machine.worktrees.make(folder, worktree) : this.machine.roots.resolve(folder));
    return workingFolder(workspace);
  }

  #start(name: string, cwd: string): Promise<Coder> {
    const [command, ...args] = this.machine.commands.find(name).commandLine;
    return startCoder({ ...this.machine.agentOptions, command, args, cwd }, this.#closing.signal);
  }
}
