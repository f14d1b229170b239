// Mermaid runs here, where it has no document to touch, and where a slow layout holds up no key press.

import mermaid from "mermaid";

/** Mermaid source, and the width in pixels that its layout should try to keep to. */
export interface DiagramRequest {
  source: string;
  availableWidth?: number;
}

/** A drawn diagram, or why there is none. */
export type Drawing = { svg: string; width: number; height: number } | { error: string };

mermaid.initialize({ theme: "neutral", securityLevel: "strict" });

addEventListener("message", async ({ data: { source, availableWidth } }: MessageEvent<DiagramRequest>) => {
  try {
    const { svg, width, height } = await mermaid.render("diagram", source, { availableWidth });
    postMessage({ svg: svg.toWellFormed(), width, height } satisfies Drawing);
  } catch (error) {
    // The later lines quote the source, which is shown anyway.
    const [reason = ""] = (error instanceof Error ? error.message : String(error)).split("\n");
    postMessage({ error: reason } satisfies Drawing);
  }
});
