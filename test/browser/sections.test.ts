// How long Markdown is cut up. The console has no public names, so this reads its source.

import fc from "fast-check";
import { expect, test } from "vitest";
import { readBlocks } from "../../src/console/markdown/blocks.js";
import { parser } from "../../src/console/markdown/parser.js";
import { PIECE_LENGTH } from "../../src/console/markdown/pieces.js";
import { cutSection } from "../../src/console/markdown/sections.js";

function sectionsOf(text, known = []) {
  const sections = [...known];
  const end = () => sections.reduce((sum, { text }) => sum + text.length, 0);
  while (end() < text.length) sections.push(cutSection(text, end(), sections.at(-1)));
  return sections;
}

test("sections are bounded, lose nothing, and are the same however the text arrives", () => {
  const marks = ["word ", "😀", " ", "\n", "\n\n", "\r\n", "```", "```js\n", "~~~\n", "- a\n", "> ", "a|b\n-|-\n"];
  const unit = fc.constantFrom(...marks, "  b\n", "1", ". ", "$$\n", "[^1]: ", "[a]: /b\n", "<div>\n");
  const run = fc.tuple(unit, fc.constantFrom(1, 1, 1, 2, 500, 3000)).map(([text, count]) => text.repeat(count));
  const property = fc.property(fc.array(run, { maxLength: 25, size: "max" }), (chunks) => {
    let text = "";
    let streamed = [];
    for (const chunk of chunks) {
      text += chunk;
      streamed = sectionsOf(text, streamed.slice(0, -1));
    }
    expect(streamed.map((section) => section.text).join("")).toBe(text);
    expect(streamed.filter(({ text }) => !text.isWellFormed() || text.length > 2 * PIECE_LENGTH)).toEqual([]);
    expect(JSON.stringify(streamed) === JSON.stringify(sectionsOf(text))).toBe(true);
  });
  fc.assert(property, { seed: 4, numRuns: 40 });
});

/** One line for each block that a reader sees: where it is, and what it says. Blocks that were cut are joined. */
function outline(sections) {
  const lines = [];
  function visit({ type, number, info, content, children, isContinued }, path) {
    const place = `${path}/${type}${number ?? ""}`;
    if (type === "thead" && lines.findLast((line) => line.place.endsWith("/table"))?.hasHead) return;
    if (type === "thead") lines.at(-1).hasHead = true;
    if (!isContinued) lines.push({ place, info: type === "list_item" ? "" : info, content });
    else if (content) lines.at(-1).content += content;
    for (const child of children) visit(child, place);
  }
  for (const { blocks, moreCode } of sections) {
    if (moreCode) lines.at(-1).content += moreCode;
    for (const block of blocks) visit(block, "");
  }
  return lines.map(({ place, info, content }) => `${place} ${info} ${JSON.stringify(content)}`);
}

test("a text has the same blocks in sections as when it is parsed in one go", () => {
  const linesOf = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");
  const count = fc.constantFrom(1, 2, 40, 700);
  const leaf = fc
    .tuple(
      count,
      fc.constantFrom(
        (n) => linesOf(n, (i) => `Line ${i} has **bold** words.`),
        (n) => "A *few* more words. ".repeat(n).trim(),
        (n) =>
          `\`\`\`py\n${linesOf(n, (i) => (i % 7 === 3 ? "" : `${" ".repeat(i % 5)}- x = ${i}  # a note`))}\n\`\`\``,
        (n) => `~~~\n${"minified(); ".repeat(n * 2)}end\n~~~`,
        (n) => `# Indented\n${linesOf(n, (i) => `    ${" ".repeat(i % 3)}indented(${i})`)}`,
        (n) => `| a | b |\n|---|--:|\n${linesOf(n, (i) => `| row ${i} | cell |`)}`,
        (n) => `<pre>\n${linesOf(n, (i) => `  *tag* number ${i}`)}\n</pre>`,
        (n) => linesOf(n, (i) => `1. Item number ${i}`),
        (n) => linesOf(n, (i) => `[link ${i}]: https://example.com`),
        (n) => linesOf(n, (i) => `$$\na_${i}\n= b\n- c\n$$\n`).trim(),
      ),
    )
    .map(([n, write]) => write(n));
  const within = (first, later) => (text) => first + text.replaceAll("\n", `\n${later}`);
  const container = fc.constantFrom(
    within("> ", "> "),
    within("- ", "  "),
    within("7. ", "   "),
    within("10)  ", "     "),
  );
  const { blocks } = fc.letrec((tie) => ({
    blocks: fc.array(tie("block"), { minLength: 1, maxLength: 3 }).map((all) => all.join("\n\n")),
    block: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.tuple(container, tie("blocks")).map(([wrap, text]) => wrap(text)),
    ),
  }));
  let cuts = 0;
  const property = fc.property(blocks, fc.constantFrom("\n", "\r\n"), (text, lineEnd) => {
    const sections = sectionsOf(text.replaceAll("\n", lineEnd));
    cuts += sections.length - 1;
    const [cut, whole] = [outline(sections), outline([{ blocks: readBlocks(text.split("\n")) }])];
    const first = whole.findIndex((line, index) => line !== cut[index]);
    expect([cut[first], cut.length]).toEqual([whole[first], whole.length]);
  });
  fc.assert(property, { seed: 4, numRuns: 150, endOnFailure: true });
  expect(cuts).toBeGreaterThan(100);
});

test("a very long line is not cut inside emphasis, code, a link or a formula", () => {
  const sentence = "Some **bold words here**, `a b c`, [a long link](https://example.com) and $a + b + c$ follow. ";
  const sections = sectionsOf(sentence.repeat(2000));
  const tokens = sections.flatMap(({ blocks }) => parser.parseInline(blocks[0].content.trim(), {})[0].children);
  const counts = ["strong_open", "code_inline", "link_open", "formula"].map(
    (type) => tokens.filter((token) => token.type === type && token.markup !== "linkify").length,
  );
  expect(sections.length).toBeGreaterThan(10);
  expect(counts).toEqual([2000, 2000, 2000, 2000]);
});
