// Mermaid runs here, where it has no document to touch, and where a slow layout holds up no key press.

import mermaid from "mermaid";

/** A drawn diagram, or why there is none. */
export type Drawing = { svg: string; width: number; height: number } | { error: string };

mermaid.initialize({ theme: "neutral", securityLevel: "strict" });

addEventListener("message", async ({ data: source }: MessageEvent<string>) => {
  try {
    const { svg, width, height } = await mermaid.render("diagram", source);
    postMessage({ svg, width, height } satisfies Drawing);
  } catch (error) {
    postMessage({ error: error instanceof Error ? error.message : String(error) } satisfies Drawing);
  }
});
