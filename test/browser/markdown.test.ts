// What is written is what is shown.

import fc from "fast-check";
import { expect, test } from "vitest";
import { button, replies, send, shows, stage } from "./stage.js";

/** `show(text)` has the agent reply with `text`, and gives what is drawn for it. */
async function openChat(options) {
  const { open, nextPrompt, hub } = await stage();
  const page = await open(options);
  let count = 0;
  async function begin() {
    await send(page, "go");
    const { reply, end } = await nextPrompt();
    const article = replies(page).nth(count++);
    async function finish() {
      end();
      await article.locator("time").waitFor();
      await expect.poll(() => article.locator(".loading-part").count()).toBe(0);
    }
    return { reply, finish, markdown: article.locator(".markdown") };
  }
  /** Each text is a part of its own. */
  async function show(...texts) {
    const { reply, finish, markdown } = await begin();
    for (const text of texts) reply.addPart({ type: "text", text });
    await finish();
    return markdown;
  }
  return { page, hub, begin, show };
}

const texOf = (markdown) => markdown.locator("annotation").allTextContents();
const linksOf = (markdown) => markdown.locator("a").evaluateAll((all) => all.map((a) => a.getAttribute("href")));
const filler = (length) => "Some words to fill the page.\n\n".repeat(length / 30);

test("signs that mark nothing up stay in the text", async () => {
  const texts = [
    "需要3~5天，最多7~10天",
    "10~20°C or 30~40°C",
    "3~~5天，7~~10天, from ~/a to ~/b",
    "2*3*4, a*b + c*d and 2**8 or 2**16",
    "It costs $5 or $10, and $1,000-$2,000 a year, or 5 $ to 9 $.",
    "Set $HOME/$USER, $PATH:$(pwd) and $A,$B; cheap is $$ and dear is $$$.",
    "Match [^abc] or x^[2], in main.py and README.md",
    "Edit __init__.py, pkg/__about__.py and src/__tests__/a.ts; a.__len__() runs if __name__ is __main__",
    "Open C:\\Users\\me\\.ssh\\_old, D:\\(new)\\*.txt or \\\\server\\share",
    "[ERROR]: connection refused",
    "[ERROR]: timeout",
    "[1]: https://example.com/unused",
    "[ERROR]: timeout\n[INFO]: retrying",
  ];
  const markdown = await (await openChat()).show(...texts);
  expect((await markdown.allTextContents()).join()).toBe(texts.join().replace("\n", ""));
  expect(await markdown.locator("del, em, strong, sup, .formula").count()).toBe(0);
  expect(await linksOf(markdown)).toEqual(["https://example.com/unused"]);
});

test("emphasis and links end where Chinese and Japanese end them", async () => {
  const markdown = await (await openChat()).show(
    "**注意：**这个，これは**「重要」**です，~~旧的。~~新的",
    "https://example.com/docs。然后继续。见https://example.com/a查看（https://zh.example.org/wiki/蜜蜂）",
    "www.example.com/b，或 bee@example.com。",
  );
  await expect.poll(() => markdown.locator("strong, del").allTextContents()).toEqual(["注意：", "「重要」", "旧的。"]);
  await expect
    .poll(() => markdown.locator("a").allTextContents())
    .toEqual([
      "https://example.com/docs",
      "https://example.com/a",
      "https://zh.example.org/wiki/蜜蜂",
      "www.example.com/b",
      "bee@example.com",
    ]);
  await shows(markdown, "https://example.com/docs。然后继续。见https://example.com/a查看（");
});

test("keeps the path of a link that is no web address, and every cell of a row", async () => {
  const markdown = await (await openChat()).show(
    "[helper](src/a.ts#L42), [src/b.ts](src/b.ts), ![plot](out/图.png), \\[not a link\\]",
    "| a | b |\n|---|---|\n| `x | y` | $P(a|b)$ |\n| $1 | $2 | three |\n\n- [x] done\n- [ ] open",
  );
  await expect
    .poll(() => markdown.first().textContent())
    .toBe("helper (src/a.ts#L42), src/b.ts,  plot (out/图.png), [not a link]");
  await expect.poll(() => texOf(markdown)).toEqual(["P(a|b)"]);
  await expect
    .poll(() => markdown.locator("td:not(:has(.formula))").allTextContents())
    .toEqual(["x | y", "$1", "$2 | three"]);
  expect(await markdown.getByRole("checkbox").evaluateAll((all) => all.map((box) => box.checked))).toEqual([
    true,
    false,
  ]);
});

test("a formula may touch a word, or hold bars in a table, and marks and escapes still work", async () => {
  const markdown = await (await openChat()).show(
    "The $n$th of 3$\\times$3 is H$_2$O at 10$^{-3}$ or A:\\(y\\), in __bold__, at C:\\\\dir\\\\a\\_b.",
    "| a | b |\n|---|---|\n| $|x|$ | one |\n| $a + |b|$ | two |",
  );
  await expect.poll(() => texOf(markdown)).toEqual(["n", "\\times", "_2", "^{-3}", "y", "|x|", "a + |b|"]);
  await expect.poll(() => markdown.locator("strong, td:last-child").allTextContents()).toEqual(["bold", "one", "two"]);
  await shows(markdown, "at C:\\dir\\a_b.");
});

test("a list or a quote in a right-to-left script has its marks on the right", async () => {
  const markdown = await (await openChat()).show("- مرحبا\n\n1. שלום\n\n> مرحبا\n\n- Hello");
  const directions = (all) => all.map((element) => getComputedStyle(element).direction);
  expect(await markdown.locator("li, blockquote").evaluateAll(directions)).toEqual(["rtl", "rtl", "rtl", "ltr"]);
});

test("typesets formulas, and shows one with a mistake as it was written", async () => {
  const aligned = "\\begin{align*}\na &= b \\\\\n- c &= d\n\\end{align*}";
  const lines = "\na\n=\nb\n+ c\n- d\n";
  const markdown = await (await openChat()).show(
    "So $a*b + c*d$, \\( x_1 + y_1 \\), \\[ e^{i\\pi} \\] and 面积$ S = a*b $。",
    `$$${lines}$$`,
    `Hence\n\\[${lines}\\]\nholds.`,
    `It is $$${lines}$$ here.`,
    `1. Step\n   $$${lines.replaceAll("\n", "\n   ")}$$\n2. Next`,
    "$$\nx\n\n= y\n$$",
    "\\[a \\\\[2pt] b\\]",
    aligned,
    "```math\nz\n```",
    "$\\frac{a*b*c$ and `$code$`",
  );
  await expect
    .poll(() => texOf(markdown))
    .toEqual([
      "a*b + c*d",
      " x_1 + y_1 ",
      " e^{i\\pi} ",
      "S = a*b",
      lines,
      lines,
      lines,
      lines,
      "\nx\n\n= y\n",
      "a \\\\[2pt] b",
      aligned,
      "z",
    ]);
  expect(await markdown.locator("h2, h3, ul, em").count()).toBe(0);
  await expect.poll(() => markdown.locator("li").count()).toBe(2);
  await expect.poll(() => markdown.last().textContent()).toBe("$\\frac{a*b*c$ and $code$");
  const fonts = () =>
    markdown.first().evaluate(() => [...document.fonts].filter((f) => f.status === "loaded").map((f) => f.family));
  await expect.poll(fonts).toContain("KaTeX_Math");
});

test("footnotes and definitions hold across a long reply, and are shown once", async () => {
  const { page, show } = await openChat();
  const markdown = await show(
    `A claim[^1] in [the guide][g].\n\n[ERROR]: connection refused\n\n${filler(24_000)}` +
      "[^1]: The *source*.\n\n    And more.\n\n[g]: https://example.com/guide",
  );
  const text = await markdown.textContent();
  expect(
    ["connection refused", "The source.", "example.com", "[^"].map((words) => text.split(words).length - 1),
  ).toEqual([1, 1, 0, 0]);
  expect(await linksOf(markdown)).toEqual(["https://example.com/guide"]);
  await page.locator("[aria-label='Footnote 1']").click();
  await expect.poll(() => page.locator(":focus").textContent()).toBe("1The source.And more.");
});

test("a long list counts on, and long code inside a list is copied whole", async () => {
  const { page, show } = await openChat({ permissions: ["clipboard-read", "clipboard-write"] });
  const list = await show("1. An item of the list\n".repeat(1200));
  const numbers = await list
    .locator("ol")
    .evaluateAll((all) => all.flatMap((ol) => [...ol.children].map((_, at) => ol.start + at)));
  expect(numbers).toEqual(Array.from({ length: 1200 }, (_, at) => at + 1));

  const code = Array.from({ length: 1500 }, (_, line) => `def f${line}():\n    pass\n`).join("\n");
  const steps = await show(`1. Save this:\n\n   \`\`\`py\n   ${code.replaceAll("\n", "\n   ")}\n   \`\`\`\n1. Run it.`);
  await steps.locator("li [aria-label='Copy code']").dispatchEvent("click");
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(code);
  expect(
    await steps
      .locator("ol")
      .last()
      .evaluate((ol) => ol.start + ol.children.length - 1),
  ).toBe(2);
});

test("draws a Mermaid diagram once it is whole, with its source one click away", async () => {
  const { page, begin } = await openChat();
  const { reply, markdown } = await begin();
  reply.appendBody("```mermaid\nflowchart LR\n  Hive --> ");
  await shows(markdown.locator("pre"), "Hive -->");
  reply.appendBody("Flower\n```\n\n```mermaid\nflowchart LR\n  Broken --\n```");
  const image = markdown.getByRole("img", { name: "Diagram" });
  await expect.poll(() => image.evaluate((img) => img.naturalWidth)).toBeGreaterThan(0);
  expect(decodeURIComponent(await image.getAttribute("src"))).toContain(">Flower<");
  await shows(markdown, "This diagram cannot be drawn.");
  await expect.poll(() => markdown.locator("pre").allTextContents()).toEqual(["flowchart LR\n  Broken --"]);

  await button(page, "Show source").click();
  await shows(markdown.locator("pre"), "Hive --> Flower");
  await button(page, "Show diagram").click();
  await image.waitFor();
});

test("however a text is cut into chunks, the page ends the same as for the whole text", async () => {
  const { begin, show } = await openChat();
  const unit = fc.constantFrom(
    ...[
      "Some **bold** words，**注意：**这个 😀 ",
      "$a*b$ and \\(c\\) ",
      "[a][g] and a note[^1] ",
      "https://example.com。",
    ],
    ...["\n", "\n\n", "\r\n", "\n# Title\n", "\n===\n", "\n1. item\n", "   - inner item\n", "> quoted line\n", "```\n"],
    ...["\n   ```\n   code\n", "\n$$\na\n= b\n$$\n", "\n| a | b |\n|---|---|\n", "| 1 | cell |\n"],
    ...["\n[^1]: The note.\n", "\n\n[g]: https://example.com/g\n", "\n[ERROR]: refused\n"],
  );
  const run = fc.tuple(unit, fc.constantFrom(1, 1, 1, 1, 3, 250)).map(([text, count]) => text.repeat(count));
  const text = fc
    .array(run, { minLength: 25, maxLength: 40 })
    .map((runs) => `Start ${runs.join("").slice(0, 30_000)}`.toWellFormed());
  const cuts = fc.array(fc.nat(1000), { minLength: 12, maxLength: 12 });
  // The first text loads the typesetter, so that no later one is seen before it has.
  await (await show("$x$")).locator(".katex").waitFor();
  const sameTree = (element) => {
    const copy = element.cloneNode(true);
    for (const each of copy.querySelectorAll("*")) {
      const attributes = [...each.attributes].filter(({ value }) => value).sort((a, b) => a.name.localeCompare(b.name));
      while (each.attributes.length > 0) each.removeAttributeNode(each.attributes[0]);
      for (const attribute of attributes) each.setAttributeNode(attribute);
    }
    return copy.innerHTML;
  };
  const property = fc.asyncProperty(text, cuts, async (text, cuts) => {
    const { reply, finish, markdown } = await begin();
    const characters = [...text];
    const ends = [...cuts.sort((a, b) => a - b), 1000].map((cut) => Math.round((cut / 1000) * characters.length));
    for (const [index, end] of ends.entries()) {
      reply.appendBody(characters.slice(ends[index - 1], end).join(""));
      await reply.flush();
      await markdown.page().evaluate(() => new Promise(requestAnimationFrame));
    }
    await finish();
    const streamed = await markdown.evaluate(sameTree);
    expect(streamed === (await (await show(text)).evaluate(sameTree))).toBe(true);
  });
  await fc.assert(property, { seed: 4, numRuns: 4, endOnFailure: true });
}, 180_000);
