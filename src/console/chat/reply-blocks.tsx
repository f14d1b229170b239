import { type ReactNode, useState } from "react";
import { type Block, type AbridgedMessage as Message, messageBlocks } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { CodeBlock } from "../markdown/code-block.js";
import { Markdown } from "../markdown/markdown.js";
import { fieldsOf, textOf } from "../parts/part-fields.js";
import { PartView, Thinking } from "../parts/part-view.js";
import { ApprovalCard } from "./approval-card.js";
import { hasOwnContent } from "./message-content.js";

/** A reply may have thousands of steps. This many are shown at first, and this many more on each request. */
const STEPS_AT_A_TIME = 300;

const isPending = (block: Block): boolean => block.type === "approval" && block.approval.state === "pending";

function thoughtOf(block?: Block): string {
  const { type, text } = fieldsOf(block?.type === "part" && block.part);
  return type === "thinking" ? textOf(text) : "";
}

/** The language of the text that follows, if this part says that it is code. */
function languageAfter(block?: Block): string | undefined {
  const { type, kind, data } = fieldsOf(block?.type === "part" && block.part);
  return type === "custom" && kind === "code" ? textOf(fieldsOf(data).language) : undefined;
}

/** A long thought streams as a row of parts. Only its first block is kept, and `thoughts` gets all of its parts. */
function joinThoughts(blocks: Block[], thoughts: Map<Block, unknown[]>): Block[] {
  const joined: Block[] = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    if (last?.type === "part" && thoughtOf(last) && thoughtOf(block)) {
      thoughts.get(last)?.push(block.type === "part" && block.part);
    } else {
      joined.push(block);
      if (block.type === "part" && thoughtOf(block)) thoughts.set(block, [block.part]);
    }
  }
  return joined;
}

/** A text that lacks its beginning may start inside a code block, whose end would otherwise open one. */
function withOpeningFence(text: string): string {
  const [, fence, after] = /^(`{3,}|~{3,})(.*\n?.*)/m.exec(text) ?? [];
  return fence && !after?.trim() ? `${fence}\n${text}` : text;
}

/** A reply's text, parts and approvals, in the order in which they happened. */
export function ReplyBlocks({ message }: { message: Message }): ReactNode {
  const [shownCount, setShownCount] = useState(STEPS_AT_A_TIME);
  const all = messageBlocks(message);
  const paired = new Set(all.map(({ tool }) => tool?.resultIndex));
  const languages = new Map<Block | undefined, string>();
  const thoughts = new Map<Block, unknown[]>();
  const blocks = joinThoughts(
    all.filter((block, index) => {
      const language = languageAfter(block);
      if (language !== undefined) languages.set(all[index + 1], language);
      return block.type !== "part" || (language === undefined && !paired.has(block.index));
    }),
    thoughts,
  );
  const hiddenCount = Math.max(0, blocks.length - shownCount);

  function draw(block: Block): ReactNode {
    if (block.type === "text" && languages.has(block))
      return <CodeBlock key={block.key} code={block.text} info={languages.get(block)} />;
    if (block.type === "text") {
      const isCut = block === all[0] && Boolean(message.omitted?.bodyBytes);
      return block.text.trim() && <Markdown key={block.key} text={isCut ? withOpeningFence(block.text) : block.text} />;
    }
    const thought = thoughts.get(block);
    if (thought) return <Thinking key={block.key} parts={thought} />;
    if (block.type === "approval")
      return <ApprovalCard key={block.key} approval={block.approval} replyId={message.id} />;
    if (block.type === "steer") return <PartView key={block.key} part={{ type: "text", text: block.steer.text }} />;
    const result = message.parts[block.tool?.resultIndex ?? -1];
    return <PartView key={block.key} part={block.part} result={result} toolState={block.tool?.state} />;
  }

  if (blocks.length === 0 && hasOwnContent(message)) {
    const { message: words, text } = fieldsOf(message.content);
    const said = textOf(words ?? text ?? message.content);
    return said ? <Markdown text={said} /> : <PartView part={message.content} />;
  }
  return (
    <>
      {hiddenCount > 0 && (
        <Button onClick={() => setShownCount(shownCount + STEPS_AT_A_TIME)}>Show earlier steps ({hiddenCount})</Button>
      )}
      {blocks.filter((block, index) => index >= hiddenCount || isPending(block)).map(draw)}
    </>
  );
}
