// The console's canvas pane beside a real agent's copy of the same canvas.

import { addShape, connectShapes } from "waggle-harness";
import { PHONE, signedInPage } from "../support/browser.js";
import { canvasAgent } from "../support/canvas.js";
import { testHub } from "../support/hub.js";

export const SMALL_PHONE = { ...PHONE, viewport: { width: 320, height: 640 } };

/** A diagram as agents draw them: no coordinates, arrows both ways, and arrows that skip a layer. */
export function services(doc) {
  for (const id of ["Browser", "Gateway", "Auth", "Orders", "Payments", "Queue", "Database"])
    addShape(doc, { id, kind: "box", text: id });
  const arrows = [
    ["Browser", "Gateway", "request"],
    ["Gateway", "Browser", "response"],
    ["Gateway", "Auth", "checks the token"],
    ["Gateway", "Orders", "places"],
    ["Orders", "Payments", "charges"],
    ["Payments", "Orders", "confirms"],
    ["Payments", "Queue", "publishes"],
    ["Queue", "Database", "stores"],
    ["Auth", "Database", "reads"],
    ["Gateway", "Database", "logs"],
  ];
  for (const [from, to, label] of arrows) connectShapes(doc, { from, to, label });
}

export function twoBoxes(doc) {
  addShape(doc, { id: "a", kind: "box", text: "Plan", x: 0, y: 0 });
  addShape(doc, { id: 'b"]', kind: "box", text: "Build", x: 40, y: 200 });
}

/** The console with a conversation's canvas open, and the agent's copy of that canvas. */
export async function openPane(draw, pageOptions) {
  const hub = await testHub();
  const { agentId, canvases } = await canvasAgent(hub);
  const conversationId = await hub.newConversation(agentId);
  const canvas = await canvases.open(conversationId);
  draw?.(canvas.doc);
  await canvas.flush();
  const page = await signedInPage(hub, `/conversations/${conversationId}?pane=canvas`, pageOptions);
  const pane = page.locator(".canvas-pane");
  const button = (name) => pane.getByRole("button", { name, exact: true });
  const shape = (name) => pane.getByRole("group", { name, exact: true });
  await button("Add a note").waitFor();
  return { hub, conversationId, canvas, doc: canvas.doc, page, pane, button, shape };
}

export async function drag(page, handle, destination) {
  await handle.hover();
  const { x, y, width, height } = await handle.boundingBox();
  const to = await destination(x + width / 2, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 8 });
  await page.mouse.up();
}
