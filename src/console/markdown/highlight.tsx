// The grammars are large, so this module loads with the first code block.

import { common, createLowlight } from "lowlight";
import type { ReactNode } from "react";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** `code` in colours, or as it is if the language is unknown. */
export function highlight(code: string, language: string): ReactNode {
  return lowlight.registered(language) ? lowlight.highlight(language, code).children.map(draw) : code;
}

function draw(node: Node, key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return (
    <span key={key} className={[node.properties.className].flat().join(" ")}>
      {node.children.map(draw)}
    </span>
  );
}
