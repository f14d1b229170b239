// What `waggle host` and `waggle serve` need to know when a service manager has started them, and nobody is watching.

interface RunningService {
  /** Whether it has been online since it was installed. */
  hasBeenOnline: boolean;
  onOnline(hubUrl: string): void;
}

/** `current` is set only in a service's own process. */
export const thisService: { current?: RunningService } = {};
