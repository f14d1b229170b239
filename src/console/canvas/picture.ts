// The drawing as a picture. The SVG holds plain shapes and text, measured from the page, so that any program can open
// it; libraries for this wrap HTML in a `foreignObject`, which only browsers show.

import { boundsOf, type ShapeFrame } from "../../client/index.js";
import { padded } from "./geometry.js";

const MARGIN = 24;
const PNG_SCALE = 2;
/** Safari's limits for a bitmap, which are the lowest. */
const BITMAP = { side: 16_384, area: 4096 * 4096 };
const ARROW_HEAD = "M0,0 L8,4 L0,8 Z";
/** In the order in which they are painted. */
const BOXES = [".canvas-shape", ".canvas-label"];
/** Controls, and what is there only for screen readers. */
const LEFT_OUT = "button, textarea, .visually-hidden, .katex-mathml";

export interface Picture {
  svg: string;
  width: number;
  height: number;
}

function svgElement(name: string, attributes: object, ...children: (Node | string)[]): Element {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes))
    element.setAttribute(key, typeof value === "number" ? String(Number(value.toFixed(2))) : value);
  element.append(...children);
  return element;
}

/** Copies what the page shows into SVG elements, in the canvas's coordinates. */
class Tracer {
  readonly #origin: DOMRect;
  readonly #zoom: number;
  readonly #pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  constructor(viewport: Element) {
    this.#origin = viewport.getBoundingClientRect();
    this.#zoom = new DOMMatrix(getComputedStyle(viewport).transform).a;
  }

  frameOf({ x, y, width, height }: DOMRect): ShapeFrame {
    const [origin, zoom] = [this.#origin, this.#zoom];
    return { x: (x - origin.x) / zoom, y: (y - origin.y) / zoom, width: width / zoom, height: height / zoom };
  }

  /** Attributes for a fill or a stroke. The theme mixes colours in spaces that other programs do not know. */
  paint(name: "fill" | "stroke", color: string): object {
    const pixel = this.#pixel as OffscreenCanvasRenderingContext2D;
    pixel.reset();
    pixel.fillStyle = color;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha = 0] = pixel.getImageData(0, 0, 1, 1).data;
    return { [name]: `rgb(${red},${green},${blue})`, [`${name}-opacity`]: alpha / 255 };
  }

  trace(element: Element): Element[] {
    if (element.matches(LEFT_OUT) || !element.checkVisibility({ visibilityProperty: true })) return [];
    const style = getComputedStyle(element);
    const frame = this.frameOf(element.getBoundingClientRect());
    if (element instanceof HTMLImageElement) return [svgElement("image", { ...frame, href: dataUrlOf(element) })];
    if (element instanceof HTMLInputElement) return [this.#text(element.checked ? "☑" : "☐", frame, style)];
    if (element instanceof SVGSVGElement) {
      const copy = element.cloneNode(true) as Element;
      for (const size of ["width", "height"]) copy.setAttribute(size, "100%");
      return [svgElement("svg", { ...frame, ...this.paint("fill", style.fill) }, copy)];
    }
    const content = [...element.childNodes].flatMap((child) => {
      if (child instanceof Text)
        return linesOf(child).map(({ text, box }) => this.#text(text, this.frameOf(box), style));
      return child instanceof Element ? this.trace(child) : [];
    });
    const viewBox = Object.values(frame).join(" ");
    const clipped = style.overflow === "visible" ? content : [svgElement("svg", { ...frame, viewBox }, ...content)];
    return [...this.#box(frame, style), ...this.#listMarker(element, frame, style), ...clipped];
  }

  #box(frame: ShapeFrame, style: CSSStyleDeclaration): Element[] {
    const { x, y, width, height } = frame;
    const sides = { top: `M${x},${y}h${width}`, bottom: `M${x},${y + height}h${width}`, left: `M${x},${y}v${height}` };
    const border = (side: string): object | undefined => {
      const thickness = Number.parseFloat(style.getPropertyValue(`border-${side}-width`));
      if (!thickness) return undefined;
      return { ...this.paint("stroke", style.getPropertyValue(`border-${side}-color`)), "stroke-width": thickness };
    };
    const outline = border("top") && border("right");
    const lines = Object.entries(sides).filter(([side]) => !outline && border(side));
    const rect = { ...frame, rx: Number.parseFloat(style.borderTopLeftRadius), ...outline };
    const isFilled = style.backgroundColor !== "rgba(0, 0, 0, 0)";
    return [
      ...(isFilled || outline ? [svgElement("rect", { ...rect, ...this.paint("fill", style.backgroundColor) })] : []),
      ...lines.map(([side, d]) => svgElement("path", { d, ...border(side) })),
    ];
  }

  #listMarker(item: Element, { x, y }: ShapeFrame, style: CSSStyleDeclaration): Element[] {
    const list = item.parentElement;
    if (style.display !== "list-item" || style.listStyleType === "none" || !list) return [];
    const marker = list instanceof HTMLOListElement ? `${list.start + [...list.children].indexOf(item)}.` : "•";
    const width = marker.length * 6;
    return [this.#text(marker, { x: x - width - 5, y, width, height: Number.parseFloat(style.lineHeight) }, style)];
  }

  #text(text: string, { x, y, width, height }: ShapeFrame, style: CSSStyleDeclaration): Element {
    const size = Number.parseFloat(style.fontSize);
    const attributes = {
      x,
      y: y + height / 2 + size * 0.35,
      // The console's font may be missing where the picture is opened.
      textLength: width,
      lengthAdjust: "spacingAndGlyphs",
      "xml:space": "preserve",
      "font-family": style.fontFamily,
      "font-size": size,
      "font-style": style.fontStyle,
      "font-weight": style.fontWeight,
      "text-decoration": style.textDecorationLine,
      ...this.paint("fill", style.color),
    };
    const shown = style.whiteSpace === "normal" ? text.replace(/[ \t\n]+/g, " ") : text;
    // XML has no way to write most control characters.
    return svgElement("text", attributes, shown.toWellFormed().replace(/[\p{Cc}\ufffe\uffff]/gu, " "));
  }
}

function dataUrlOf(image: HTMLImageElement): string {
  const size = { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE };
  const bitmap = Object.assign(document.createElement("canvas"), size);
  const context = bitmap.getContext("2d") as CanvasRenderingContext2D;
  context.filter = getComputedStyle(image).filter;
  if (image.naturalWidth > 0) context.drawImage(image, 0, 0, size.width, size.height);
  return bitmap.toDataURL();
}

/** The lines into which the browser has broken a text, down to where its shape or label cuts it off. */
function linesOf(node: Text): { text: string; box: DOMRect }[] {
  const cutOff = node.parentElement?.closest(BOXES.join())?.getBoundingClientRect().bottom ?? 0;
  const range = new Range();
  const boxOf = (start: number, end: number): DOMRect => {
    range.setStart(node, start);
    range.setEnd(node, end);
    return range.getBoundingClientRect();
  };
  const lines: { start: number; end: number; bottom: number }[] = [];
  for (const { index, 0: character } of node.data.matchAll(/\S/gu)) {
    const end = index + character.length;
    const { y, height } = boxOf(index, end);
    if (y > cutOff) break;
    const line = lines.at(-1);
    if (line && y + height / 2 <= line.bottom) line.end = end;
    else lines.push({ start: index, end, bottom: y + height });
  }
  return lines.map(({ start, end }) => ({ text: node.data.slice(start, end), box: boxOf(start, end) }));
}

/** All of the drawing within `pane`, in the current theme, without selection and cursors. */
export function pictureOf(pane: HTMLElement): Picture {
  const tracer = new Tracer(pane.querySelector(".react-flow__viewport") as Element);
  const arrows = [...pane.querySelectorAll(".react-flow__edge-path")];
  const boxes = BOXES.flatMap((kind) => [...pane.querySelectorAll(kind)]);
  const frame = padded(
    boundsOf([...arrows, ...boxes].map((part) => tracer.frameOf(part.getBoundingClientRect()))),
    MARGIN,
  );
  const { width, height } = frame;
  const { color, backgroundColor } = getComputedStyle(pane);
  const head = { id: "head", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
  const line = { fill: "none", ...tracer.paint("stroke", color), "stroke-width": 1.5, "marker-end": "url(#head)" };
  const svg = svgElement(
    "svg",
    { width, height, viewBox: Object.values(frame).join(" ") },
    svgElement(
      "marker",
      { ...head, orient: "auto" },
      svgElement("path", { d: ARROW_HEAD, ...tracer.paint("fill", color) }),
    ),
    svgElement("rect", { ...frame, ...tracer.paint("fill", backgroundColor) }),
    ...arrows.map((arrow) => svgElement("path", { d: arrow.getAttribute("d"), ...line })),
    ...boxes.map((box) => svgElement("g", {}, ...tracer.trace(box))),
  );
  return { svg: new XMLSerializer().serializeToString(svg), width, height };
}

/** At twice the size, or as large as a browser allows. */
export async function pngOf({ svg, width, height }: Picture): Promise<Blob> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const scale = Math.min(PNG_SCALE, BITMAP.side / Math.max(width, height), Math.sqrt(BITMAP.area / (width * height)));
  const bitmap = new OffscreenCanvas(Math.max(1, width * scale), Math.max(1, height * scale));
  bitmap.getContext("2d")?.drawImage(image, 0, 0, bitmap.width, bitmap.height);
  return bitmap.convertToBlob();
}
