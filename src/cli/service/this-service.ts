// What `waggle host` and `waggle serve` need to know when a service manager has started them, and nobody is watching.

interface RunningService {
  /** Whether it has been online since it was installed. */
  hasBeenOnline: boolean;
  onOnline(hubUrl: string): void;
  /** Its host has been shut out, and the process goes on only for the hub that it runs. */
  onShutOut(reason: Error): void;
}

/** `current` is set only in a service's own process. */
export const thisService: { current?: RunningService } = {};
