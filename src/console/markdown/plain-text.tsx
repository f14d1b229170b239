import { memo, type ReactNode } from "react";
import { cutPlainText, roomFor, usePieces } from "./pieces.js";

/** Text of any length, as it is. Only what is near the screen is laid out. */
export const PlainText = memo(function PlainText({ text }: { text: string }): ReactNode {
  const pieces = usePieces(text, cutPlainText);
  if (pieces.length < 2) return text;
  return pieces.map((piece) => <Stretch key={piece.start} text={piece.text} />);
});

const Stretch = memo(function Stretch({ text }: { text: string }): ReactNode {
  return (
    <span className="piece" style={roomFor(text.length)}>
      {text}
    </span>
  );
});
