// What every real agent is taken through, in this order and in one process until a step restarts it.
// A step that `needs` something runs only for the agents that have it.

import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { readCanvas } from "waggle-harness/client";
import { conversationWith } from "../adapters/stage.js";
import { PLAN } from "./coding-agents.js";

const partsOf = (message, type) => message.parts.filter((part) => part.type === type || part.kind === type);
const outputOf = ({ parts }) => parts.map((part) => (part.tool_use_id && (part.text ?? part.content)) ?? "").join("");
/** A command that goes on until the test makes this file. */
const until = (file) => `until [ -e ${file} ]; do sleep 0.1; done`;

/** The command lines of the processes that work in a folder. */
function processesIn(folder) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      if (readlinkSync(`/proc/${pid}/cwd`) !== folder) return [];
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
    } catch {
      return [];
    }
  });
}

/** The steps' ways to the agent's folder and to one conversation. */
export function sceneOf(agent, stage, chat) {
  return {
    agent,
    stage,
    chat,
    client: stage.client,
    exists: (name) => existsSync(join(stage.cwd, name)),
    touch: (name) => writeFileSync(join(stage.cwd, name), ""),
    stored: (reply) => stage.client.getMessage(chat.id, reply.replyId),
    mode: async () => (await chat.offer()).settings.find(({ kind }) => kind === "mode").value,
    /** Starts a command, and allows it. */
    async allow(command, more) {
      const reply = await chat.start(agent.shell(command, more));
      await reply.answer("allow_once");
      return reply;
    },
  };
}

export const STEPS = [
  {
    name: "starts in a mode that asks, and offers its settings and commands before the first prompt",
    async run({ agent, chat }) {
      const { settings } = await chat.offer();
      const { value, options } = settings.find(({ kind }) => kind === "mode");
      const marked = options.flatMap((option) => (option.skipsApprovals ? option.value : []));
      expect(value).toBe(agent.modes.asking);
      expect([value, agent.modes.unasking].filter((mode) => marked.includes(mode))).toEqual([agent.modes.unasking]);
      expect(settings.map(({ kind }) => kind)).toContain("model");
      await expect.poll(async () => (await chat.offer()).commands.map(({ name }) => name)).toContain(agent.command);
    },
  },
  {
    name: "replies",
    async run({ chat }) {
      expect(await chat.ask("Remember #tagOne")).toMatchObject({
        state: "completed",
        body: "Tags: #tagOne",
        parts: [],
      });
    },
  },
  {
    name: "says how full its context is",
    needs: "usage",
    async run({ agent, chat, client }) {
      const { usage } = await client.getConversation(chat.id);
      expect(usage.contextUsed).toBeGreaterThanOrEqual(12_000);
      expect(usage.contextSize).toBeGreaterThan(usage.contextUsed);
      expect(usage.cost?.currency).toBe(agent.has.includes("cost") ? "USD" : undefined);
    },
  },
  {
    name: "does not run a command that is rejected",
    async run({ agent, chat, exists, stored }) {
      const reply = await chat.start(agent.shell("touch rejected"));
      const { toolUseId, detail = "" } = await reply.asks();
      expect((await stored(reply)).parts).toMatchObject([
        { id: toolUseId, kind: "execute", command: "touch rejected", state: "pending" },
      ]);
      expect(detail).not.toContain("touch");
      await reply.answer("reject_once");
      expect(await reply.ended()).toMatchObject({ state: "completed", parts: { 0: { state: "failed" } } });
      expect(exists("rejected")).toBe(false);
    },
  },
  {
    name: "still refuses what its user's own rules deny",
    needs: "own rules",
    async run({ agent, chat, exists }) {
      for (const command of ["touch denied", "mkdir denied", "cat a-secret"]) {
        const reply = await chat.start(agent.shell(command));
        const { type } = await reply.next(({ type, approval }) => type === "end" || approval);
        expect([type, exists("denied")]).toEqual(["end", false]);
      }
    },
  },
  {
    name: "runs a command that is allowed, and shows its output",
    async run({ agent, allow, exists }) {
      const ended = await (await allow("touch allowed; printf '\\033[31m%s\\033[0m\\n' r''ed; exit 3")).ended();
      expect([ended.state, exists("allowed")]).toEqual(["completed", true]);
      expect(outputOf(ended)).toContain(agent.has.includes("colours") ? "\u001b[31mred" : "red");
      expect(outputOf(ended)).not.toMatch(/```|touch allowed/);
      expect(partsOf(ended, "tool_result")[0].exit_code).toBe(agent.has.includes("exit code") ? 3 : undefined);
    },
  },
  {
    name: "shows output while the command runs",
    needs: "live output",
    async run({ allow, stored, touch }) {
      const reply = await allow("until [ -e seen ]; do echo ti''ck; sleep 0.1; done");
      await expect.poll(async () => outputOf(await stored(reply))).toContain("tick");
      touch("seen");
      await reply.ended();
    },
  },
  {
    name: "shows an edit with its true line numbers, before and after it is made",
    async run({ agent, chat, stage, stored }) {
      const file = join(stage.cwd, "list.txt");
      const text = Array.from({ length: 30 }, (_, index) => `line ${index + 1}\n`).join("");
      writeFileSync(file, text);
      function changedLines(message) {
        const [{ data }, ...others] = partsOf(message, "diff");
        const lineOf = (start, excerpt, line) => start + excerpt.split("\n").indexOf(line);
        return [
          lineOf(data.oldStart, data.oldText, "line 20"),
          lineOf(data.newStart, data.newText, "twénty"),
          ...others,
        ];
      }
      const reply = await chat.start(agent.edit(file, "line 20", "twénty").join("\n"));
      await reply.asks();
      expect([changedLines(await stored(reply)), readFileSync(file, "utf8")]).toEqual([[20, 20], text]);
      await reply.answer("allow_once");
      const ended = await reply.ended();
      expect([changedLines(ended), readFileSync(file, "utf8")]).toEqual([[20, 20], text.replace("line 20", "twénty")]);
      expect(outputOf(ended)).not.toContain("```");
    },
  },
  {
    name: "draws on the canvas",
    async run({ agent, chat, client, stage }) {
      const reply = await chat.start(agent.draw({ text: "Drawn" }).join("\n"));
      for await (const { approval } of client.followReply(chat.id, reply.replyId)) {
        if (approval?.state === "pending") await reply.answer("allow_once");
      }
      const canvas = await client.openCanvas({ agentId: stage.agentId, canvasId: chat.id });
      await expect.poll(() => readCanvas(canvas.doc).shapes).toMatchObject([{ text: "Drawn" }]);
      await canvas.close();
    },
  },
  {
    name: "reads an attached file",
    async run({ agent, chat, stage }) {
      const bytes = Buffer.from([0x50, 0x4b, 3, 4, 0, 0xff]);
      const attached = await chat.attach(new File([bytes], "budget 2027 ü.xlsx"));
      const reply = await chat.start(agent.shell("cp $FILE copy.xlsx"), attached);
      for await (const { approval } of stage.client.followReply(chat.id, reply.replyId)) {
        if (approval?.state === "pending") await reply.answer("allow_once");
      }
      expect(readFileSync(join(stage.cwd, "copy.xlsx"))).toEqual(bytes);
    },
  },
  {
    name: "stops an answer and a command",
    async run({ chat, allow, stage }) {
      const talking = await chat.start("HANG");
      await talking.speaks();
      await talking.stop();
      expect(await talking.ended()).toMatchObject({ state: "cancelled", body: "This will take a while" });
      const working = await allow("touch started; sleep 300");
      await expect.poll(() => processesIn(stage.cwd)).toContain("sleep 300");
      await working.stop();
      expect(await working.ended()).toMatchObject({ state: "cancelled", parts: { 0: { state: "failed" } } });
      await expect.poll(() => processesIn(stage.cwd)).not.toContain("sleep 300");
      expect(await chat.ask("And #tagTwo")).toMatchObject({ state: "completed", body: "Tags: #tagOne,#tagTwo" });
    },
  },
  {
    name: "takes a prompt into its running turn",
    needs: "steering",
    async run({ chat, allow, exists, stored, touch }) {
      const reply = await allow(`touch waiting; ${until("steered")}`);
      await expect.poll(() => exists("waiting")).toBe(true);
      await chat.start("Also #tagSteer", { steer: true });
      await expect.poll(async () => (await stored(reply)).steers).toMatchObject([{ state: "taken" }]);
      touch("steered");
      expect(await reply.ended()).toMatchObject({ state: "completed", body: expect.stringContaining("#tagSteer") });
    },
  },
  {
    name: "asks questions, and hears a choice and an answer of one's own",
    needs: "questions",
    async run({ agent, chat, client }) {
      await chat.choose(agent.modes.planning);
      const reply = await chat.start(agent.question);
      const { id, fields } = await reply.asks();
      const choice = { type: "choice", other: true, options: [{ value: "Red" }, { value: "Blue" }] };
      expect(fields).toMatchObject([choice, choice]);
      await client.answerQuestion(chat.id, reply.replyId, id, { [fields[0].id]: "Blue", [fields[1].id]: "Mauve" });
      expect((await reply.ended()).body).toMatch(/Blue.*Mauve|Mauve.*Blue/s);
    },
  },
  {
    name: "shows the plan that is to be approved, and then leaves its planning mode",
    needs: "plans",
    async run({ agent, chat, stored }) {
      const reply = await chat.start(agent.plan);
      const { toolUseId, detail } = await reply.asks();
      const { body, parts } = await stored(reply);
      const { plan = "", name } = parts.find(({ id }) => id === toolUseId);
      expect([(body + plan).trim(), detail]).toEqual([PLAN, undefined]);
      expect(name).not.toBe("switch_mode");
      await reply.answer("allow_once");
      await reply.ended();
      expect((await chat.offer()).settings.map(({ value }) => value)).not.toContain("plan");
    },
  },
  {
    name: "goes on when a background command wakes it, asks first, and can be stopped",
    needs: "background",
    async run({ agent, chat, exists, touch }) {
      async function wakeTo(command, gate) {
        const waiting = agent.shell(`touch waiting; ${until(gate)}`, { run_in_background: true });
        const prompted = await chat.start(`${waiting}\n${agent.shell(command).replace("CALL", "LATER")}`);
        await prompted.answer("allow_once");
        expect((await prompted.ended()).state).toBe("completed");
        touch(gate);
        return chat.unprompted();
      }
      const woken = await wakeTo("touch later", "first");
      await woken.asks();
      const queued = await chat.start("SAY Here.");
      expect(exists("later")).toBe(false);
      await woken.answer("allow_once");
      expect(await woken.ended()).toMatchObject({ state: "completed", parts: { 0: { state: "completed" } } });
      expect(await queued.ended()).toMatchObject({ state: "completed", body: "Here.", parts: [] });

      const stopped = await wakeTo("touch never", "second");
      await stopped.asks();
      await stopped.stop();
      expect(await stopped.ended()).toMatchObject({ state: "cancelled", approvals: [{ state: "cancelled" }] });
      expect((await chat.ask("SAY Still here.")).body).toBe("Still here.");
      expect([exists("later"), exists("never")]).toEqual([true, false]);
    },
  },
  {
    name: "asks no more in a mode that does not ask",
    async run({ agent, chat, exists }) {
      await chat.choose({ mode: agent.modes.unasking });
      const reply = await chat.ask((agent.unasked ?? agent.shell)("touch unasked"));
      expect([reply.approvals ?? [], exists("unasked")]).toEqual([[], true]);
      expect(reply.body).toMatch(/^The tool said/);
    },
  },
  {
    name: "forks a conversation",
    needs: "fork",
    async run({ chat, client, stage }) {
      const fork = await conversationWith(client, stage.agentId, await client.forkConversation(chat.id));
      expect(await fork.ask("And #tagFork")).toMatchObject({
        body: expect.stringMatching(/#tagOne,.*#tagFork$/),
        parts: [],
      });
      expect((await chat.ask("And #tagTwo")).body).not.toContain("#tagFork");
    },
  },
  {
    name: "keeps its memory and its mode through a restart",
    async run({ agent, chat, stage, exists, mode }) {
      expect(await stage.run.kill("SIGINT")).toMatchObject({ code: 0, stderr: "" });
      await stage.start();
      const body = expect.stringMatching(/^Tags: #tagOne,#tagTwo.*,#tagThree$/);
      expect(await chat.ask("And #tagThree")).toMatchObject({ state: "completed", body, parts: [] });
      await chat.ask((agent.unasked ?? agent.shell)("touch restarted"));
      expect([await mode(), exists("restarted")]).toEqual([agent.modes.unasking, true]);
      await chat.choose({ mode: agent.modes.asking });
    },
  },
  {
    name: "asks whether to continue a turn that a crash has cut short",
    async run({ chat, stage, allow, exists, stored, touch }) {
      const reply = await allow(`touch crashing; ${until("crashed")}`);
      await expect.poll(() => exists("crashing")).toBe(true);
      await stage.run.kill("SIGKILL");
      touch("crashed");
      await stage.start();
      expect((await reply.asks()).title).toMatch(/Continue\?$/);
      expect((await stored(reply)).parts).toMatchObject([{ state: "interrupted" }]);
      await reply.answer("allow_once");
      // The mock model does all of its prompt again.
      await reply.answer("allow_once");
      const ended = await reply.ended();
      expect(partsOf(ended, "tool_use").map(({ state }) => state)).toEqual(["interrupted", "completed"]);
      expect((await chat.ask("And #tagFour")).body).toMatch(/#tagOne.*#tagFour/);
    },
  },
  {
    name: "lists a session from elsewhere, and continues it with its history",
    needs: "sessions",
    async run({ client, stage }) {
      const sessionId = await stage.sessionFromElsewhere("Remember #tagDesk");
      const { sessions } = await client.listSessions(stage.agentId);
      expect(sessions.filter(({ conversationId }) => !conversationId)).toMatchObject([{ id: sessionId }]);
      const continued = await client.continueSession(stage.agentId, sessionId);
      const chat = await conversationWith(client, stage.agentId, continued);
      expect((await chat.messages()).map(({ body }) => body)).toEqual(["Remember #tagDesk", "Tags: #tagDesk"]);
      expect(await chat.ask("And #tagPhone")).toMatchObject({ body: "Tags: #tagDesk,#tagPhone", parts: [] });
    },
  },
  {
    name: "runs a slash command",
    async run({ agent, stage }) {
      const reply = await (await stage.converse()).ask(`/${agent.command}`);
      expect(reply).toMatchObject({ state: "completed", body: expect.stringMatching(agent.commandSays) });
    },
  },
  {
    name: "fails the reply when its model fails, and tells only the operator why",
    async run({ stage }) {
      expect(stage.run.output.stderr).toBe("");
      const chat = await stage.converse();
      const reply = await chat.ask("REFUSE 400 organisation Acme has no credit");
      expect(reply).toMatchObject({ state: "failed", body: "", parts: [{ kind: "error" }] });
      expect(JSON.stringify(reply)).not.toContain("Acme");
      await stage.run.printed("Acme has no credit");
      expect(await chat.ask("SAY Back.")).toMatchObject({ state: "completed", body: "Back." });
    },
  },
  {
    name: "deletes its own transcript when the conversation is cleared",
    needs: "delete",
    async run({ chat, client, stage }) {
      const { sessionId } = await client.getConversation(chat.id);
      const isKept = () =>
        readdirSync(stage.home, { recursive: true }).some((name) => name.endsWith(`${sessionId}.jsonl`));
      expect(isKept()).toBe(true);
      await client.clearConversation(chat.id);
      await expect.poll(isKept).toBe(false);
    },
  },
];
