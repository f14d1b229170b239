// What an agent with settings and commands declares.

export const MODE = {
  id: "mode",
  name: "Mode",
  kind: "mode",
  value: "ask",
  options: [
    { value: "ask", name: "Ask first" },
    { value: "plan", name: "Plan", description: "Changes nothing" },
    { value: "free", name: "Free", description: "Runs every command", skipsApprovals: true },
  ],
};

export const MODEL = {
  id: "model",
  name: "Model",
  kind: "model",
  value: "small",
  options: [
    { value: "small", name: "Small" },
    { value: "large", name: "Large" },
  ],
};

export const SETTINGS = [MODE, MODEL];

export const COMMANDS = [
  { name: "compact", description: "Shorten the context", hint: "what to keep" },
  { name: "review", description: "Look over the <b>changes</b>" },
  { name: "preview" },
];
