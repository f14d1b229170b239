import { ArrowDown } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useEffectEvent, useLayoutEffect, useRef } from "react";
import type { ConversationView, Message } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Button, IconButton } from "../controls/button.js";
import { watchNearness } from "../controls/use-near.js";
import type { Route } from "../shell/route.js";
import { ApprovalSign } from "./approval-sign.js";
import { showApproval, showMessage } from "./arrival.js";
import { MessageList } from "./message-list.js";
import { useExcerpt } from "./use-excerpt.js";
import { useFollow } from "./use-follow.js";
import "./chat.css";

interface TranscriptProps {
  view?: ConversationView;
  messages: readonly Message[];
  hasOlder?: boolean;
  /** Changes with each prompt that is sent from here, which takes the reader to the end. */
  sentKey?: string;
  at?: Route["at"];
  /** What to show while there are no messages. */
  children: ReactNode;
}

/** The messages of a conversation. It follows the stream, and loads older ones as the reader scrolls up. */
export function Transcript({ view, messages: live, hasOlder, sentKey, at, children }: TranscriptProps): ReactNode {
  const { scroller, isFollowing, toEnd, hold } = useFollow();
  const excerpt = useExcerpt(view, live, typeof at === "number" ? at : undefined);
  const hasExcerpt = excerpt.messages.length > 0;
  const messages = [...excerpt.messages, ...live];
  useEffect(() => void (sentKey && toEnd()), [sentKey, toEnd]);

  // Not every browser holds the reader's place when messages arrive above it, and none does at the very top.
  const firstId = messages[0]?.id;
  const shownFirstId = useRef(firstId);
  const anchor = firstId === shownFirstId.current ? undefined : scroller.current?.querySelector("article");
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
  useLayoutEffect(() => {
    shownFirstId.current = firstId;
    if (anchor?.isConnected && !isFollowing)
      scroller.current?.scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  });

  const hasArrived = live.length > 0 && !excerpt.isLoading;
  const arrive = useEffectEvent(() => {
    const element = scroller.current as HTMLElement;
    if (typeof at === "number") return showMessage(element, at, hold);
    const isWaiting = live.some(({ approvals }) => approvals.some(({ state }) => state === "pending"));
    return at && isWaiting ? showApproval(element, hold) : undefined;
  });
  useEffect(() => (hasArrived ? arrive() : undefined), [hasArrived]);

  const older = hasExcerpt ? excerpt.hasOlder && excerpt.loadOlder : hasOlder && !excerpt.isLoading && view?.loadOlder;

  return (
    <div className="transcript">
      <Problem text={excerpt.problem} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it */}
      <div ref={scroller} className="scroller" role="log" aria-label="Messages" aria-live="off" tabIndex={0}>
        <div className="messages">
          {older && <Older key={`before ${firstId}`} load={older} />}
          {messages.length === 0 && !hasOlder && children}
          <MessageList messages={excerpt.messages} among={messages} loadOmitted={excerpt.loadOmitted} />
          {excerpt.hasGap && <Gap load={excerpt.loadNewer} />}
          <MessageList messages={live} among={messages} loadOmitted={view?.loadOmitted} />
        </div>
      </div>
      <div className="signs">
        <ApprovalSign scroller={scroller} messages={live} onLeave={hold} />
        {!isFollowing && <IconButton icon={ArrowDown} label="Jump to the latest" onClick={toEnd} />}
      </div>
    </div>
  );
}

function Older({ load }: { load(): Promise<void> }): ReactNode {
  const { run, isBusy, problem } = useAction();
  const watch = useCallback(
    (element: HTMLDivElement) => watchNearness(element, (isNear) => isNear && run(load)),
    [run, load],
  );
  return (
    <div ref={watch} className="older">
      <Problem text={problem} />
      <Button tone="quiet" disabled={isBusy} onClick={() => run(load)}>
        {isBusy ? "Loading…" : "Load earlier messages"}
      </Button>
    </div>
  );
}

/** Stands for the messages between an excerpt and the newest ones. */
function Gap({ load }: { load(): Promise<void> }): ReactNode {
  const { run, isBusy, problem } = useAction();
  return (
    <div className="older gap">
      <Problem text={problem} />
      <Button disabled={isBusy} onClick={() => run(load)}>
        Load the messages in between
      </Button>
    </div>
  );
}
