import { memo, type ReactNode } from "react";
import { useNear } from "../controls/use-near.js";
import { drawBlocks } from "./block-view.js";
import { DefinitionsContext, MentionsContext, useLabels } from "./definitions.js";
import { roomFor, usePieces } from "./pieces.js";
import { cutSection, type Section } from "./sections.js";
import "./markdown.css";

/** A text of up to this length is drawn whole at once. */
const SHORT_LENGTH = 32_000;

/** Markdown that anyone may have written, of any length. It can run nothing and load nothing. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const sections = usePieces(text, cutSection);
  const [definitions, mentions] = useLabels(sections);
  const shown = joinCode(sections);
  return (
    <div className="markdown">
      <DefinitionsContext value={definitions}>
        <MentionsContext value={mentions}>
          {shown.map((props, index) => (
            <SectionView
              key={props.section.start}
              {...props}
              isLast={index === shown.length - 1}
              isShort={text.length <= SHORT_LENGTH}
            />
          ))}
        </MentionsContext>
      </DefinitionsContext>
    </div>
  );
});

interface ShownSection {
  section: Section;
  /** The rest of the code with which it ends. */
  restOfCode: string;
}

/** Code that runs through several sections is one block, in the section where it begins. */
function joinCode(sections: Section[]): ShownSection[] {
  const shown: ShownSection[] = [];
  for (const section of sections) {
    const last = shown.at(-1);
    if (last) last.restOfCode += section.moreCode;
    if (section.blocks.length > 0) shown.push({ section, restOfCode: "" });
  }
  return shown;
}

/** A section far from the screen stays source text, which the browser's search still finds. */
const SectionView = memo(function SectionView(props: ShownSection & { isLast: boolean; isShort: boolean }): ReactNode {
  const { section, restOfCode, isLast, isShort } = props;
  const [hasBeenNear, ref] = useNear(isLast || isShort);
  return (
    <div
      ref={ref}
      className={isLast ? "section" : "section piece"}
      style={roomFor(section.text.length + restOfCode.length)}
      data-start={section.start}
    >
      {hasBeenNear || isLast || restOfCode || section.moreCode ? (
        drawBlocks(section.blocks, restOfCode)
      ) : (
        <p className="verbatim">{section.text}</p>
      )}
    </div>
  );
});
