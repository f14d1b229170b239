import { type ReactNode, useState } from "react";
import { type Block, type Message, messageBlocks } from "../../client/index.js";
import { Button } from "../controls/button.js";
import { CodeBlock } from "../markdown/code-block.js";
import { Markdown } from "../markdown/markdown.js";
import { fieldsOf, textOf } from "../parts/part-fields.js";
import { PartView } from "../parts/part-view.js";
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

/** A long thought streams as a row of parts. */
function joinThoughts(blocks: Block[]): Block[] {
  const joined: Block[] = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    if (last?.type === "part" && thoughtOf(last) && thoughtOf(block)) {
      joined[joined.length - 1] = { ...last, part: { type: "thinking", text: thoughtOf(last) + thoughtOf(block) } };
    } else joined.push(block);
  }
  return joined;
}

/** A reply's text, parts and approvals, in the order in which they happened. */
export function ReplyBlocks({ message }: { message: Message }): ReactNode {
  const [shownCount, setShownCount] = useState(STEPS_AT_A_TIME);
  const all = messageBlocks(message);
  const paired = new Set(all.map(({ tool }) => tool?.resultIndex));
  const languages = new Map<Block | undefined, string>();
  const blocks = joinThoughts(
    all.filter((block, index) => {
      const language = languageAfter(block);
      if (language !== undefined) languages.set(all[index + 1], language);
      return block.type !== "part" || (language === undefined && !paired.has(block.index));
    }),
  );
  const hiddenCount = Math.max(0, blocks.length - shownCount);

  function draw(block: Block): ReactNode {
    if (block.type === "text" && languages.has(block))
      return <CodeBlock key={block.key} code={block.text} info={languages.get(block)} />;
    if (block.type === "text") return block.text.trim() && <Markdown key={block.key} text={block.text} />;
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
