// What the agents of the fault test answer, so that the checker can tell from a prompt what its reply must be.

export const STEPS = 30;

export const chunkOf = (prompt, step) => `${prompt}.${step} 蜂🐝 `;

export const stepsIn = (body) => body.split("🐝").length - 1;

export const partOf = (prompt, step) => (step % 10 === 5 ? { prompt, step } : undefined);

/** The body and the parts after the first `steps` steps. */
export function replyAfter(prompt, steps = STEPS) {
  const done = Array.from({ length: steps }, (_, step) => step);
  return {
    body: done.map((step) => chunkOf(prompt, step)).join(""),
    parts: done.map((step) => partOf(prompt, step)).filter(Boolean),
  };
}
