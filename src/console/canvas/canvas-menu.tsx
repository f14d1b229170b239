import { ClipboardCopy, FileCode, FileImage, Network } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { messageOf } from "../../client/index.js";
import { Menu, type MenuItem } from "../controls/menu.js";
import { saveFile } from "../controls/save-file.js";
import { useBoard } from "./board.js";
import { type Picture, pngOf } from "./picture.js";

const NOTICE_MS = 5000;

interface CanvasMenuProps {
  /** Throws if there is nothing to draw. */
  takePicture(): Picture;
}

/** What can be done to the whole drawing, and how that went. */
export function CanvasMenu({ takePicture }: CanvasMenuProps): ReactNode {
  const board = useBoard();
  const [notice, setNotice] = useState<string>();
  useEffect(() => {
    if (!notice) return;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  async function copyImage(): Promise<void> {
    // Safari takes an image only during the click, so it is handed the promise of one.
    const png = pngOf(takePicture());
    try {
      await navigator.clipboard.write([new ClipboardItem({ "image/png": png })]);
    } catch (cause) {
      throw new Error("the browser does not allow copying. Export a PNG instead.", { cause });
    }
    setNotice("Copied as an image");
  }

  const item = (label: string, icon: MenuItem["icon"], run: () => Promise<void>): MenuItem => ({
    label,
    icon,
    choose: () => void run().catch((error: unknown) => setNotice(messageOf(error))),
  });

  return (
    <>
      <Menu
        label="Canvas actions"
        items={[
          item("Arrange diagrams", Network, () => board.arrange()),
          item("Export as PNG", FileImage, async () => saveFile(await pngOf(takePicture()), "canvas.png")),
          item("Export as SVG", FileCode, async () => saveFile(new Blob([takePicture().svg]), "canvas.svg")),
          item("Copy as an image", ClipboardCopy, copyImage),
        ]}
      />
      <p className="canvas-status canvas-reason" role="status">
        {notice}
      </p>
    </>
  );
}
