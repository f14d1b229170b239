import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import {
  type AgentCanvas,
  addShape,
  arrangeCanvas,
  changeShape,
  connectShapes,
  readCanvas,
  removeFromCanvas,
  SHAPE_COLORS,
  SHAPE_KINDS,
} from "../../harness/index.js";

export type OpenCanvas = () => Promise<AgentCanvas>;

const INSTRUCTIONS =
  "The user sees this canvas beside the chat, and can edit it too. Use it for diagrams and notes. " +
  "For a diagram, add shapes without x, y or near, and connect them: they are laid out for you. " +
  "Read the canvas before you draw over it, and keep what the user has changed.";

const shapeFields = {
  kind: z.enum(SHAPE_KINDS).optional().describe("note: plain text; card: Markdown; box: a labelled part of a diagram"),
  text: z.string().optional(),
  color: z.enum(SHAPE_COLORS).optional(),
  x: z.number().optional().describe("The left edge, in pixels"),
  y: z.number().optional().describe("The top edge, in pixels; it grows downwards"),
  width: z.number().optional(),
  height: z.number().optional(),
};

/** An MCP server whose tools work on one canvas. A tool answers when its change is stored. */
export function canvasTools(openCanvas: OpenCanvas): McpServer {
  const server = new McpServer({ name: "waggle-canvas", version: "1" }, { instructions: INSTRUCTIONS });
  async function edit(change: (doc: AgentCanvas["doc"]) => unknown): Promise<{
    content: { type: "text"; text: string }[];
  }> {
    const canvas = await openCanvas();
    const text = JSON.stringify(await change(canvas.doc));
    await canvas.flush();
    return { content: [{ type: "text", text }] };
  }

  server.registerTool(
    "read_canvas",
    {
      description: "Lists the shapes and arrows on the canvas that you share with the user.",
      annotations: { readOnlyHint: true },
    },
    () => edit(readCanvas),
  );
  server.registerTool(
    "add_shape",
    {
      description:
        "Adds a shape to the canvas that you share with the user. " +
        "Without x, y or near, it finds free room, and is laid out with the shapes that you connect it to.",
      inputSchema: z.object({
        ...shapeFields,
        text: z.string(),
        id: z.string().optional().describe("A name for later calls. If a shape has it already, that one is changed"),
        near: z.string().optional().describe("The id of a shape to place this one beside"),
      }),
      annotations: { destructiveHint: false },
    },
    (shape) => edit((doc) => addShape(doc, shape)),
  );
  server.registerTool(
    "change_shape",
    {
      description: "Moves, resizes, recolours or rewrites a shape on the canvas. Fields that you leave out stay.",
      inputSchema: z.object({ id: z.string(), ...shapeFields }),
    },
    ({ id, ...changes }) => edit((doc) => changeShape(doc, id, changes)),
  );
  server.registerTool(
    "connect_shapes",
    {
      description: "Draws an arrow between two shapes on the canvas, or relabels the arrow that joins them.",
      inputSchema: z.object({
        from: z.string().describe("A shape's id"),
        to: z.string().describe("A shape's id"),
        label: z.string().optional(),
      }),
      annotations: { destructiveHint: false },
    },
    (arrow) => edit((doc) => connectShapes(doc, arrow)),
  );
  server.registerTool(
    "arrange_canvas",
    { description: "Lays out all shapes that arrows join, also those that the user has moved, and lists the result." },
    () => edit((doc) => arrangeCanvas(doc).then(() => readCanvas(doc))),
  );
  server.registerTool(
    "remove_from_canvas",
    {
      description: "Removes shapes and arrows from the canvas. A shape takes its arrows with it.",
      inputSchema: z.object({ ids: z.array(z.string()) }),
    },
    ({ ids }) => edit((doc) => ({ removed: removeFromCanvas(doc, ids) })),
  );
  return server;
}
