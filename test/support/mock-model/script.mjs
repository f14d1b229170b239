// What the mock model answers. A prompt is its script, with one order on each line:
//
//   SAY text, THINK text   come before the next call, or end the turn
//   CALL name {input}      calls the tool whose name ends so; `$FILE` is the path of the file that the prompt links
//   LATER name {input}     calls it when a background command has ended
//   HANG                   starts an answer that never ends
//   REFUSE status text     is an error of the API
//
// After its last call, the model quotes the result. A prompt without orders gets every `#tag` of the prompts so far.

const ORDER = /\b(SAY|THINK|CALL|HANG|REFUSE)\b ?(.*)/g;
const TAG = /#tag\w+/g;

const textsOf = (entries, role) => entries.filter((entry) => entry.role === role).map(({ text }) => text);

/**
 * `entries` is the history, as `{role, text}` with the roles user, model and tool, and `tools` has the tools' names.
 * The answer has `thought`, `text`, `call`, `hangs` or `error`.
 */
export function answerTo({ entries, tools }) {
  const asked = textsOf(entries, "user").join("\n");
  const unanswered = entries.slice(entries.findLastIndex(({ role }) => role === "model") + 1);
  const later = [...asked.matchAll(/LATER (.*)/g)].at(-1);
  if (later && textsOf(unanswered, "user").join().includes("<task-notification>")) {
    return { call: callOf(later[1], tools) };
  }
  const start = entries.findLastIndex(({ role, text }) => role === "user" && (text.match(ORDER) || text.match(TAG)));
  const results = textsOf(entries.slice(start + 1), "tool");
  const isUnderWay = unanswered.includes(entries[start]) || textsOf(unanswered, "tool").length > 0;
  const script = isUnderWay ? (entries[start]?.text ?? "") : "";
  const file = [...asked.matchAll(/The attached file .* is at (.*)/g)].at(-1)?.[1];
  const answer = stepOf(script.replaceAll("$FILE", file), results.length, tools);
  if (Object.keys(answer).length > 0) return answer;
  if (isUnderWay && results.length > 0) return { text: `The tool said: ${results.at(-1)}` };
  return { text: `Tags: ${[...new Set(asked.match(TAG))]}` };
}

/** The orders that follow the first `callsDone` calls, up to the next call. */
function stepOf(script, callsDone, tools) {
  let answer = {};
  let calls = 0;
  for (const [, order, rest] of script.matchAll(ORDER)) {
    if (order === "SAY") answer.text = rest.replaceAll("\\n", "\n");
    if (order === "THINK") answer.thought = rest;
    if (order === "HANG") Object.assign(answer, { text: "This will take a while", hangs: true });
    if (order === "REFUSE") answer.error = { status: Number.parseInt(rest, 10), message: rest.replace(/^\d+ /, "") };
    if (order !== "CALL") continue;
    if (calls++ === callsDone) return { ...answer, call: callOf(rest, tools) };
    answer = {};
  }
  return answer;
}

function callOf(order, tools) {
  const [, suffix, input] = order.match(/(\S+) (.*)/);
  const name = tools.includes(suffix) ? suffix : (tools.find((tool) => tool.endsWith(suffix)) ?? suffix);
  return { id: `call_${crypto.randomUUID().slice(0, 8)}`, name, input: JSON.parse(input) };
}
