// Draws a folder's structure as a tree: a shape for each folder, with the names of its files.

import { basename } from "node:path";
import { addShape, connectShapes, readCanvas, removeFromCanvas } from "../../harness/index.js";
import { type Folder, orElse } from "./folder.js";
import { count, type Job } from "./tools.js";

/** Few enough that the whole drawing can be read beside the chat. */
const MAX_FOLDERS = 8;
const MAX_FILES_SHOWN = 3;
const WIDTH = 260;
const COLUMN = WIDTH + 100;
const ID_PREFIX = "folder:";

interface Branch {
  path: string;
  text: string;
  children: Branch[];
}

export async function draw({ prompt, folder }: Job): Promise<string> {
  const { root, isWhole } = await survey(folder);
  const { doc } = await prompt.canvas();
  const drawn = new Set<string>();

  /** Answers how far down the branch and those below it reach. A shape that someone has moved stays where it is. */
  function place({ path, text, children }: Branch, depth: number, top: number, parentId?: string): number {
    const id = ID_PREFIX + path;
    const shape = addShape(doc, { id, text, width: WIDTH, near: { x: depth * COLUMN, y: top } });
    drawn.add(id);
    if (parentId) connectShapes(doc, { from: parentId, to: id });
    const bottom = children.reduce((y, child) => place(child, depth + 1, y, id), shape.y);
    return Math.max(bottom, shape.y + shape.height);
  }

  doc.transact(() => {
    place(root, 0, 0);
    const ids = readCanvas(doc).shapes.map(({ id }) => id);
    removeFromCanvas(
      doc,
      ids.filter((id) => id.startsWith(ID_PREFIX) && !drawn.has(id)),
    );
  });
  const folders = count(drawn.size, "folder", "folders");
  prompt.reply.appendBody(`I drew ${isWhole ? "" : "the top "}${folders} on this conversation's canvas.\n`);
  return folders;
}

/** Level by level, so that a large folder is cut at its depth and not after its first branch. */
async function survey(folder: Folder): Promise<{ root: Branch; isWhole: boolean }> {
  const root: Branch = { path: ".", text: `${basename(folder.root)}/`, children: [] };
  const branches = [root];
  let isWhole = true;
  for (const branch of branches) {
    const names: string[] = [];
    for (const { name, path, isFolder, isBranch } of await folder.entries(branch.path).catch(orElse([]))) {
      if (isBranch && branches.length < MAX_FOLDERS) {
        const child = { path, text: `${name}/`, children: [] };
        branch.children.push(child);
        branches.push(child);
      } else {
        isWhole &&= !isBranch;
        names.push(isFolder ? `${name}/` : name);
      }
    }
    const more = names.length > MAX_FILES_SHOWN ? [`and ${names.length - MAX_FILES_SHOWN} more`] : [];
    branch.text = [branch.text, ...[...names.slice(0, MAX_FILES_SHOWN), ...more].map((line) => `· ${line}`)].join("\n");
  }
  return { root, isWhole };
}
