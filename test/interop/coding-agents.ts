// How the mock model gets each real agent to do a thing, and what that agent has. `docs/coding-agents.md` has this table too.

const call = (tool, input) => `CALL ${tool} ${JSON.stringify(input)}`;

const description = "What it is for";
const options = ["Red", "Blue"].map((label) => ({ label, description: `Like a ${label} one` }));
const questions = [
  { question: "Which colour?", header: "Colour", multiSelect: false, options },
  { question: "Which shade?", header: "Shade", multiSelect: false, options },
];
export const PLAN = "# Plan\n\n1. Paint it";

export const AGENTS = [
  {
    name: "claude",
    has: [
      "exit code",
      "colours",
      "usage",
      "cost",
      "questions",
      "plans",
      "steering",
      "sessions",
      "fork",
      "background",
      "delete",
    ],
    modes: { asking: "default", unasking: "acceptEdits", planning: { mode: "plan" } },
    command: "context",
    commandSays: /Context Usage/,
    login: ["ANTHROPIC_API_KEY"],
    shell: (command, more) => call("Bash", { command, description, ...more }),
    edit: (file_path, old_string, new_string) => [
      call("Read", { file_path }),
      call("Edit", { file_path, old_string, new_string }),
    ],
    draw: (input) => [call("ToolSearch", { query: "add_shape" }), call("mcp__waggle-canvas__add_shape", input)],
    question: call("AskUserQuestion", { questions }),
    plan: call("ExitPlanMode", { plan: PLAN }),
  },
  {
    name: "codex",
    has: ["exit code", "colours", "live output", "usage", "questions", "plans", "steering", "sessions", "fork"],
    modes: { asking: "read-only", unasking: "agent-full-access", planning: { collaboration_mode: "plan" } },
    command: "status",
    commandSays: /gpt-5\.5/,
    login: ["OPENAI_API_KEY"],
    shell: (cmd) =>
      call("exec_command", {
        cmd,
        yield_time_ms: 30_000,
        sandbox_permissions: "require_escalated",
        justification: description,
      }),
    unasked: (cmd) => call("exec_command", { cmd }),
    edit: (path, before, after) => [
      call("apply_patch", `*** Begin Patch\n*** Update File: ${path}\n@@\n-${before}\n+${after}\n*** End Patch`),
    ],
    draw: (input) => [call("mcp__waggle_canvas.add_shape", input)],
    question: call("request_user_input", { questions: questions.map((one) => ({ id: one.header, ...one })) }),
    plan: `SAY <proposed_plan>\\n${PLAN.replaceAll("\n", "\\n")}\\n</proposed_plan>`,
  },
  {
    name: "gemini",
    has: ["usage"],
    modes: { asking: "default", unasking: "yolo" },
    command: "about",
    commandSays: /0\.72\.0/,
    // With only an address, it takes that for a gateway that needs no key.
    login: ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"],
    shell: (command) => call("run_shell_command", { command, description }),
    edit: (file_path, old_string, new_string) => [
      call("replace", { file_path, old_string, new_string, instruction: description }),
    ],
    draw: (input) => [call("add_shape", input)],
  },
  {
    name: "opencode",
    // Waggle knows it by its command line.
    args: ["acp"],
    has: ["exit code", "colours", "live output", "usage", "cost", "sessions", "fork", "own rules"],
    modes: { asking: "ask", unasking: "build" },
    command: "init",
    // Its commands are prompts for the model.
    commandSays: /^Tags:/,
    shell: (command) => call("bash", { command, description }),
    edit: (filePath, oldString, newString) => [
      call("read", { filePath }),
      call("edit", { filePath, oldString, newString }),
    ],
    draw: (input) => [call("add_shape", input)],
  },
  {
    name: "qwen",
    has: ["exit code", "usage", "questions", "plans", "sessions"],
    modes: { asking: "default", unasking: "yolo", planning: { mode: "plan" } },
    command: "status",
    commandSays: /0\.24\.4/,
    login: ["OPENAI_API_KEY"],
    shell: (command) => call("run_shell_command", { command, description, is_background: false }),
    edit: (file_path, old_string, new_string) => [
      call("read_file", { file_path }),
      call("edit", { file_path, old_string, new_string }),
    ],
    draw: (input) => [
      call("tool_search", { query: "canvas add_shape" }),
      call("tool_call", { name: "mcp__waggle-canvas__add_shape", arguments: input }),
    ],
    question: call("ask_user_question", { questions }),
    plan: call("exit_plan_mode", { plan: PLAN }),
  },
];
