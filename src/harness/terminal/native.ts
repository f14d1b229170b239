// The native code behind a pseudo-terminal. Both packages are optional, so they load at first use.

import { messageOf } from "../../protocol/errors.js";

export const IS_WINDOWS = process.platform === "win32";

/** These have the same values on Linux, macOS and the BSDs. */
const F_SETFD = 2;
const FD_CLOEXEC = 1;

export interface Native {
  spawn: typeof import("@lydell/node-pty").spawn;
  /** The calls that neither Node nor node-pty offers. Windows has no use for them. */
  unix?: {
    /** Keeps a file descriptor from every program that this process starts. */
    closeOnExec(fd: number): void;
    /** The process group to which a terminal gives its keys, or -1. */
    foregroundGroup(fd: number): number;
  };
}

let loading: Promise<Native> | undefined;

export function loadNative(): Promise<Native> {
  loading ??= load().catch((cause) => {
    const problem = `a shared shell needs an optional package, which did not load (${messageOf(cause).split("\n")[0]})`;
    throw new Error(`${problem}; run "npm install @lydell/node-pty koffi"`, { cause });
  });
  return loading;
}

async function load(): Promise<Native> {
  const { spawn } = await import("@lydell/node-pty");
  if (IS_WINDOWS) return { spawn };
  const libc = (await import("koffi")).default.load(null);
  const fcntl = libc.func("int fcntl(int fd, int command, ...)");
  const closeOnExec = (fd: number): void => void fcntl(fd, F_SETFD, "int", FD_CLOEXEC);
  return { spawn, unix: { closeOnExec, foregroundGroup: libc.func("int tcgetpgrp(int fd)") } };
}
