// A line that is too long to read. Its two ends tell whose it was, so that only that session goes without it.

import { type AnyMessage, DEFAULT_MAX_MESSAGE_BYTES, RequestError } from "@agentclientprotocol/sdk";

export const MAX_LINE_LENGTH = DEFAULT_MAX_MESSAGE_BYTES;
/** How much of each end is kept. */
export const END_LENGTH = 4096;

const TOO_LONG = `The agent sent a message of more than ${MAX_LINE_LENGTH / 2 ** 20} MiB, which was left out.`;
/** Within a JSON string every quote is escaped, so only a member's name can match. */
const member = (name: string): string => String.raw`"${name}"\s*:\s*(-?\d+|"[^"\\\p{Cc}]*")`;
const OTHER_MEMBERS = String.raw`(?:[^{}[\]]*)`;
const ID_AT_START = new RegExp(String.raw`^\s*\{${OTHER_MEMBERS}${member("id")}`, "u");
const ID_AT_END = new RegExp(String.raw`${member("id")}${OTHER_MEMBERS}\}\s*$`, "u");

export interface LongLine {
  start: string;
  end: string;
}

/** What to read in place of the line, and the answer to it if it was a request. */
export function standInsFor({ start, end }: LongLine): { messages: AnyMessage[]; answer?: AnyMessage } {
  const valueIn = (match: RegExpMatchArray | null): string | undefined => match?.[1]?.replaceAll('"', "");
  const find = (name: string) => valueIn(`${start}\n${end}`.match(new RegExp(member(name), "u")));
  const idText = (start.match(ID_AT_START) ?? end.match(ID_AT_END))?.[1];
  const error = RequestError.internalError(undefined, TOO_LONG).toErrorResponse();
  const failure: AnyMessage | undefined = idText
    ? { jsonrpc: "2.0", id: idText.startsWith('"') ? idText.slice(1, -1) : Number(idText), error }
    : undefined;
  if (failure && /^[^{]*\{[^{]*"(result|error)"\s*:/.test(start)) return { messages: [failure] };

  const [sessionId, toolCallId, status] = ["sessionId", "toolCallId", "status"].map(find);
  const hasCallEnded = toolCallId && (status === "completed" || status === "failed");
  const updates = [
    ...(hasCallEnded ? [{ sessionUpdate: "tool_call_update", toolCallId, status }] : []),
    { sessionUpdate: "notice", severity: "warning", title: TOO_LONG },
  ];
  const messages = updates.map(
    (update) => ({ jsonrpc: "2.0", method: "session/update", params: { sessionId, update } }) as const,
  );
  return { messages: sessionId ? messages : [], answer: failure };
}
