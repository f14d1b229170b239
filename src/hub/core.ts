import type { Logger } from "pino";
import type { Limits } from "../protocol/limits.js";
import type { Bus } from "./bus/bus.js";
import type { MemoryBudget } from "./memory-budget.js";
import type { ProgressFile } from "./storage/restore-signs.js";
import type { Store } from "./storage/store.js";

/** What every feature of a hub stands on. */
export interface Core {
  dataDir: string;
  store: Store;
  progress: ProgressFile;
  bus: Bus;
  limits: Limits;
  memory: MemoryBudget;
  /** Never given a secret, or text that a user or an agent wrote. */
  log: Logger;
  leaseMs: number;
  /** The origin at which others reach the hub, if it was given one. It can change. */
  publicUrl?: string;
}
