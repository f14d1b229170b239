import { Fragment, type ReactNode, useEffect, useState } from "react";
import { type Agent, type Client, messageOf, type SearchPage, type SearchResult } from "../../client/index.js";
import { Problem } from "../controls/action.js";
import { Button } from "../controls/button.js";
import { EmptyState, Loading } from "../controls/empty-state.js";
import { conversationPath } from "../shell/route.js";
import { RowLink } from "./row-link.js";
import { shortTimeText } from "./times.js";

function Snippet({ snippet, matches }: SearchResult): ReactNode {
  return (
    <>
      {matches.map(({ start, end }, index) => (
        <Fragment key={start}>
          {snippet.slice(matches[index - 1]?.end ?? 0, start)}
          <mark>{snippet.slice(start, end)}</mark>
        </Fragment>
      ))}
      {snippet.slice(matches.at(-1)?.end ?? 0)}
    </>
  );
}

interface SearchResultsProps {
  client: Client;
  agents: readonly Agent[];
  /** It must not change, so use it as the key too. */
  text: string;
}

/** The titles and messages that hold every word of a text. */
export default function SearchResults({ client, agents, text }: SearchResultsProps): ReactNode {
  const [found, setFound] = useState<SearchPage>({ results: [] });
  const [wanted, setWanted] = useState<{ cursor?: string } | undefined>({});
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    if (!wanted) return;
    const asking = new AbortController();
    setProblem(undefined);
    client.search(text, { ...wanted, signal: asking.signal }).then(
      (page) => {
        setFound(({ results }) => ({ ...page, results: [...results, ...page.results] }));
        setWanted(page.results.length === 0 && page.nextCursor ? { cursor: page.nextCursor } : undefined);
      },
      (error: unknown) => {
        if (asking.signal.aborted) return;
        setProblem(messageOf(error));
        setWanted(undefined);
      },
    );
    return () => asking.abort();
  }, [client, text, wanted]);

  const { nextCursor, indexing } = found;
  // A title often repeats the first prompt, and the match in a message leads further.
  const withMessage = new Set(found.results.filter(({ messageId }) => messageId).map((each) => each.conversationId));
  const results = found.results.filter(
    ({ messageId, conversationId }) => messageId || !withMessage.has(conversationId),
  );
  return (
    <>
      {indexing && <p className="muted">Older messages are still being indexed, so some may be missing.</p>}
      <ul aria-label="Results">
        {results.map((result) => {
          const { conversationId, agentId, offset, title, createdAt } = result;
          return (
            <li key={`${conversationId} ${offset}`} className="inbox-row">
              <RowLink
                href={conversationPath(conversationId) + (offset ? `?at=${offset}` : "")}
                title={title}
                agent={agents.find(({ id }) => id === agentId)}
                time={createdAt}
                timeText={shortTimeText(createdAt)}
              >
                <Snippet {...result} />
              </RowLink>
            </li>
          );
        })}
      </ul>
      <Problem text={problem} />
      {wanted && <Loading />}
      {!wanted && (problem || nextCursor) && (
        <Button tone="quiet" onClick={() => setWanted({ cursor: nextCursor })}>
          {problem ? "Try again" : "Show more"}
        </Button>
      )}
      {!wanted && !problem && results.length === 0 && (
        <EmptyState title="Nothing found">
          <p>Search finds whole words in titles, prompts, replies and the titles of tool calls.</p>
        </EmptyState>
      )}
    </>
  );
}
