import { useEffect, useRef, useState } from "react";
import { type Changes, type Client, messageOf } from "../../client/index.js";

/** Files also change between replies, as in a terminal or an editor. */
const REST_MS = { working: 1000, idle: 5000 };
/** In a large repository, git then runs for at most a fifth of the time. */
const REST_PER_MS_TAKEN = 4;
const MAX_REST_MS = 60_000;

/** What the pane needs to know of the agent. A change to any of it makes the pane look again at once. */
interface AgentActivity {
  isOnline: boolean;
  isWorking: boolean;
  /** The newest message, since a reply can begin and end between two frames. */
  latestId?: string;
}

interface Followed {
  /** The last that were read. They stay while there is a problem. */
  changes?: Changes;
  problem?: string;
}

/** A conversation's changes, read again and again while the page is visible. */
export function useChanges(client: Client, conversationId: string, activity: AgentActivity): Followed {
  const { isOnline, isWorking, latestId } = activity;
  const [state, setState] = useState<Followed>({});
  const known = useRef<Changes>(undefined);
  useEffect(() => {
    const following = new AbortController();
    const { signal } = following;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isReading = false;

    async function read(): Promise<void> {
      if (isReading || document.hidden) return;
      clearTimeout(timer);
      isReading = true;
      const start = performance.now();
      const next: Followed = await client.getChanges(conversationId, { known: known.current, signal }).then(
        (changes) => ({ changes }),
        (error: unknown) => ({ changes: known.current, problem: messageOf(error) }),
      );
      isReading = false;
      if (signal.aborted) return;
      known.current = next.changes;
      setState((now) => (now.changes === next.changes && now.problem === next.problem ? now : next));
      const earned = Math.min(MAX_REST_MS, (performance.now() - start) * REST_PER_MS_TAKEN);
      timer = setTimeout(read, Math.max(earned, isWorking ? REST_MS.working : REST_MS.idle));
    }

    void read();
    document.addEventListener("visibilitychange", read, { signal });
    return () => {
      following.abort();
      clearTimeout(timer);
    };
  }, [client, conversationId, isOnline, isWorking, latestId]);
  return state;
}
