// Draws a folder's structure as a tree: a shape for each folder, with the names of its files.

import { basename } from "node:path";
import {
  addShape,
  type CanvasShape,
  connectShapes,
  readCanvas,
  readShape,
  removeFromCanvas,
} from "../../harness/index.js";
import { type Folder, orElse } from "./folder.js";
import { count, type Job } from "./tools.js";

/** Few enough that the whole drawing can be read beside the chat. */
const MAX_FOLDERS = 8;
const MAX_FILES_SHOWN = 3;
const ID_PREFIX = "folder:";
/** The root map in which this agent keeps the text that it last gave each shape. */
const DRAWN_TEXTS = "drawn-folders";

interface Branch {
  path: string;
  text: string;
  children: Branch[];
}

export async function draw({ prompt, folder }: Job): Promise<string> {
  const { root, isWhole } = await survey(folder);
  const { doc } = await prompt.canvas();
  const drawnTexts = doc.getMap<string>(DRAWN_TEXTS);
  const drawn = new Set<string>();
  const isEdited = ({ id, text }: CanvasShape): boolean => text !== drawnTexts.get(id);

  /** The SDK lays the tree out. What someone has moved or rewritten stays as they left it. */
  function drawBranch({ path, text, children }: Branch, parentId?: string): void {
    const id = ID_PREFIX + path;
    const shape = readShape(doc, id);
    if (!shape || shape.text === text || !isEdited(shape)) drawnTexts.set(id, addShape(doc, { id, text }).text);
    drawn.add(id);
    if (parentId) connectShapes(doc, { from: parentId, to: id });
    for (const child of children) drawBranch(child, id);
  }

  doc.transact(() => {
    drawBranch(root);
    for (const shape of readCanvas(doc).shapes) {
      if (!shape.id.startsWith(ID_PREFIX) || drawn.has(shape.id) || isEdited(shape)) continue;
      removeFromCanvas(doc, shape.id);
      drawnTexts.delete(shape.id);
    }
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
