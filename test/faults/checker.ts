// Compares what was acknowledged, what is stored and what was shown. Each finding names the promise that it breaks.

import { isDeepStrictEqual } from "node:util";
import { replyAfter } from "./script.js";

const startsWith = (list, head) => isDeepStrictEqual(list.slice(0, head.length), head);
const holds = (whole, part) => whole.body.startsWith(part.body) && startsWith(whole.parts, part.parts);

/**
 * `facts` are the agents' lines. Each conversation has `sent` (acknowledged prompts, in order), `stored` (its
 * messages), `shown` (each reply's states in the live view, as far as they differ), `viewed` (the view's last
 * messages), and the canvas's `marks`: `stored`, `acknowledged` and `shown`.
 */
export function findingsOf(facts, conversations) {
  const findings = [];
  const expect = (isKept, finding) => isKept || findings.push(finding);
  const started = facts.flatMap((fact) => fact.started ?? []);
  const acknowledged = new Map(
    facts.filter((fact) => fact.acknowledged).map((fact) => [fact.acknowledged, fact.steps]),
  );
  const drawn = new Set(facts.map((fact) => fact.drawn));

  for (const { name, sent, stored, shown, viewed, marks } of conversations) {
    const texts = sent.map(({ text }) => text);
    const prompts = stored.filter(({ role }) => role === "user").map(({ body }) => body);
    expect(isDeepStrictEqual(prompts, texts), `prompts lost or doubled: ${name}`);
    const starts = started.filter((text) => texts.includes(text));
    expect(new Set(starts).size === starts.length, `started twice: a prompt of ${name}`);
    expect(
      isDeepStrictEqual(
        [...new Set(starts)],
        texts.filter((text) => starts.includes(text)),
      ),
      `out of order: ${name}`,
    );

    for (const { text, replyId } of sent) {
      const reply = stored.find(({ id }) => id === replyId) ?? { body: "", parts: [], state: "missing" };
      const whole = replyAfter(text);
      const isLost = reply.state === "failed" && reply.stopReason === "agent_lost";
      expect(reply.state === "completed" || isLost, `ended wrongly: ${text} is ${reply.state} (${reply.stopReason})`);
      expect(holds(whole, reply), `doubled or changed: ${text}`);
      expect(reply.state !== "completed" || holds(reply, whole), `completed but short: ${text}`);
      expect(holds(reply, replyAfter(text, acknowledged.get(text) ?? 0)), `acknowledged but lost: ${text}`);
      expect(
        (shown.get(replyId) ?? []).every((state) => holds(reply, state)),
        `shown but not stored: ${text}`,
      );
      expect(!drawn.has(text) || marks.stored.includes(text), `drawing lost: ${text}`);
    }
    const essence = ({ id, body, parts, state, revision }) => ({ id, body, parts, state, revision });
    expect(isDeepStrictEqual(viewed.map(essence), stored.slice(-viewed.length).map(essence)), `view differs: ${name}`);
    expect(new Set(marks.stored).size === marks.stored.length, `drawing doubled: ${name}`);
    expect(
      marks.acknowledged.every((mark) => marks.stored.includes(mark)),
      `viewer's drawing lost: ${name}`,
    );
    expect(isDeepStrictEqual(marks.shown, marks.stored), `canvas differs: ${name}`);
  }
  return findings;
}
