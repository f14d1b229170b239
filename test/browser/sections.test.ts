// How long Markdown is cut up. The console has no public names, so this reads its source.

import fc from "fast-check";
import { expect, test } from "vitest";
import { PIECE_LENGTH } from "../../src/console/markdown/pieces.js";
import { cutSection } from "../../src/console/markdown/sections.js";

function sectionsOf(text, known = []) {
  const sections = [...known];
  const end = () => sections.reduce((sum, { text }) => sum + text.length, 0);
  while (end() < text.length) sections.push(cutSection(text, end(), sections.at(-1)));
  return sections;
}

const unit = fc.constantFrom(
  "word ",
  "😀",
  "\n",
  "\n\n",
  "\r\n",
  "```",
  "```js\n",
  "~~~\n",
  "- a\n",
  "a|b\n-|-\n",
  "  b\n",
  "1",
  ". ",
);
const run = fc.tuple(unit, fc.constantFrom(1, 1, 1, 2, 500, 3000)).map(([text, count]) => text.repeat(count));

test("sections are bounded, lose nothing, and are the same however the text arrives", () => {
  const property = fc.property(fc.array(run, { maxLength: 40, size: "max" }), (chunks) => {
    let text = "";
    let streamed = [];
    for (const chunk of chunks) {
      text += chunk;
      streamed = sectionsOf(text, streamed.slice(0, -1));
    }
    expect(streamed.map((section) => section.text).join("")).toBe(text);
    expect(streamed.filter(({ text, code }) => !text.isWellFormed() || (!code && text.length > PIECE_LENGTH))).toEqual(
      [],
    );
    const lengths = (sections) => sections.map(({ text }) => text.length);
    expect(lengths(streamed)).toEqual(lengths(sectionsOf(text)));
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});
