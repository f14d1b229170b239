// Comments on lines of the Changes pane. They are part of the draft, and leave with the next prompt.

import { useSyncExternalStore } from "react";
import { keepDraftComments, type LineComment, onDraftComments, readDraftComments } from "./draft.js";

/** A conversation's comments, also those that are still empty, and how to replace them. */
export function useLineComments(place: string): [LineComment[], (comments: LineComment[]) => void] {
  const comments = useSyncExternalStore(onDraftComments, () => readDraftComments(place));
  return [comments, (next) => keepDraftComments(place, next)];
}

export const isWritten = ({ text }: LineComment): boolean => text.trim() !== "";

/** Its file and line. A name that could be taken for more than a name is in quotes. */
export const placeOfComment = ({ path, line }: LineComment): string =>
  `${/["\p{Cc}\p{Zl}\p{Zp}]/u.test(path) ? JSON.stringify(path) : path}:${line}`;

/** The prompt for a message and its comments. The message comes first, since it may be a command. */
export function withComments(message: string, comments: LineComment[]): string {
  const written = comments.map((comment) => {
    const side = comment.isRemoved ? " (a removed line, by its old number)" : "";
    return `Comment on ${placeOfComment(comment)}${side}\n> ${comment.quote}\n\n${comment.text.trim()}`;
  });
  return (message.trim() ? [message, ...written] : written).join("\n\n");
}
