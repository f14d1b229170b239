// What a service runs, and how its last start went. Both can hold secrets, so they are kept out of the unit.

import { basename, dirname, join } from "node:path";
import envPaths from "env-paths";
import { makeDataDir, readLine, writeLine } from "../../hub/local-hub.js";

export const SERVICE_NAMES = ["host", "serve"] as const;
export type ServiceName = (typeof SERVICE_NAMES)[number];

export interface ServiceSettings {
  /** New with each install. */
  id: string;
  /** The arguments of `waggle`. */
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** The data folder of its hub, unless it joins one elsewhere. */
  hubData?: string;
  /** The text of its unit, with which a failed install can put it back. */
  unit: string;
}

export interface ServiceState {
  /** That of the settings with which it started. */
  id: string;
  /** Set once it has been online. */
  hubUrl?: string;
  /** The process that has come online. */
  pid?: number;
  /** Why it ended or, if that process still runs its hub, why its host did. */
  problem?: string;
}

/** A file that only its owner can read. */
class PrivateFile<Value> {
  constructor(readonly path: string) {}

  read(): Value | undefined {
    const text = readLine(dirname(this.path), basename(this.path));
    try {
      return text && JSON.parse(text);
    } catch {
      // The parser's message would quote the file's secrets.
      throw new Error(`${this.path} is damaged; delete it, and run "waggle service install" again`);
    }
  }

  write(value: Value): void {
    makeDataDir(dirname(this.path));
    writeLine(dirname(this.path), basename(this.path), JSON.stringify(value, undefined, 2));
  }
}

export class ServiceFiles {
  readonly settings: PrivateFile<ServiceSettings>;
  readonly state: PrivateFile<ServiceState>;

  constructor(readonly folder: string) {
    this.settings = new PrivateFile(join(folder, "settings.json"));
    this.state = new PrivateFile(join(folder, "state.json"));
  }

  static of(name: ServiceName): ServiceFiles {
    return new ServiceFiles(join(envPaths("waggle", { suffix: "" }).config, "services", name));
  }

  /** The state, unless it is that of another install. */
  stateOf({ id }: ServiceSettings): ServiceState {
    const state = this.state.read();
    return state?.id === id ? state : { id };
  }
}
