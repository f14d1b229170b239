// Compares what was acknowledged, what is stored and what was shown. Each finding names the promise that it breaks.

import { isDeepStrictEqual } from "node:util";
import { replyAfter } from "./script.js";

const MAX_RESUMES = 3;

const startsWith = (list, head) => isDeepStrictEqual(list.slice(0, head.length), head);
const holds = (whole, part) => whole.body.startsWith(part.body) && startsWith(whole.parts, part.parts);

/**
 * Neither sleep nor a deploy may fail a reply. Only a kill may, and where replies are resumed, only after three resumes.
 * A process can be killed or taken over before it has said that it resumes, so those events count as resumes too.
 */
function mayBeLost({ createdAt, updatedAt }, { resumes, kills, sleeps }, resumeCount) {
  const during = (events) =>
    events.filter(({ from, to }) => to >= Date.parse(createdAt) && from <= Date.parse(updatedAt));
  return resumes ? resumeCount + during([...kills, ...sleeps]).length > MAX_RESUMES : during(kills).length > 0;
}

/**
 * `facts` are the agents' lines. Each conversation has its `agent`, `sent` (acknowledged prompts, in order), `stored` (its
 * messages), `shown` (each reply's states in the live view, as far as they differ), `viewed` (the view's last
 * messages), and the canvas's `marks`: `stored`, `acknowledged` and `shown`.
 */
export function findingsOf(facts, conversations) {
  const findings = [];
  const expect = (isKept, finding) => isKept || findings.push(finding);
  const started = facts
    .filter((fact) => fact.started)
    .sort((a, b) => a.at - b.at)
    .map((fact) => fact.started);
  const resumed = facts.flatMap((fact) => fact.resumed ?? []);
  const acknowledged = new Map();
  for (const { acknowledged: text, steps, shutOut } of facts) {
    if (text) acknowledged.set(text, Math.max(steps, acknowledged.get(text) ?? 0));
    expect(!shutOut, `a process was shut out: ${shutOut}`);
  }
  const drawn = new Set(facts.map((fact) => fact.drawn));

  for (const { name, agent, sent, stored, shown, viewed, marks } of conversations) {
    const texts = sent.map(({ text }) => text);
    const prompts = stored.filter(({ role }) => role === "user").map(({ body }) => body);
    expect(isDeepStrictEqual(prompts, texts), `prompts lost or doubled: ${name}`);
    const starts = started.filter((text) => texts.includes(text));
    expect(new Set(starts).size === starts.length, `started twice: a prompt of ${name}`);
    // A process can fall asleep between its ack and its handler, and wake after another has resumed the reply.
    const timely = starts.filter((text) => !resumed.includes(text));
    expect(
      isDeepStrictEqual(
        [...new Set(timely)],
        texts.filter((text) => timely.includes(text)),
      ),
      `out of order: ${name}`,
    );

    for (const { text, replyId } of sent) {
      const reply = stored.find(({ id }) => id === replyId) ?? { body: "", parts: [], state: "missing" };
      const whole = replyAfter(text);
      const resumeCount = resumed.filter((other) => other === text).length;
      expect(resumeCount <= MAX_RESUMES, `resumed too often: ${text}`);
      const isLost = reply.stopReason === "agent_lost" && mayBeLost(reply, agent, resumeCount);
      expect(!reply.away, `ended but away: ${text}`);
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
    const essence = ({ id, body, parts, state, away, revision }) => ({ id, body, parts, state, away, revision });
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
