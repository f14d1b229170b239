// One rule for every control: if it has just appeared or moved under the pointer, it does not take the click.
// That click was meant for what was there before, as the second half of a double click is.

const CONTROL = ":is(button, a[href], summary, select, [type=checkbox], [type=radio]):not(:disabled)";
/** How long a control must have been in its place. It is also the usual limit of a double click. */
const SETTLE_MS = 500;
/** No event tells of everything that can change what is under a finger. */
const LOOK_EVERY_MS = 100;
/** How far a pointer may drift and still count as resting. Further than that, it has been aimed anew. */
const DRIFT_PX = { mouse: 10, finger: 24 };

/** A point at or beside the resting pointer, and the control that has been there since a time. */
interface Spot {
  x: number;
  y: number;
  control?: Element;
  since: number;
}

let rest: { x: number; y: number; spots: Spot[] } | undefined;
/** Runs on a control that has refused a click, until it takes clicks again. */
let refusal: Animation | undefined;
let isPressRefused = false;

const isRefusing = (): boolean => refusal?.playState === "running";
const driftOf = (event: PointerEvent): number => (event.pointerType === "mouse" ? DRIFT_PX.mouse : DRIFT_PX.finger);
const controlOf = (target: unknown): Element | undefined =>
  (target instanceof Element && target.closest(CONTROL)) || undefined;

function isAtRest(event: PointerEvent): boolean {
  return !!rest && Math.hypot(event.clientX - rest.x, event.clientY - rest.y) <= driftOf(event);
}

/** Takes what is now around the pointer as seen and aimed at. */
function aim(event: PointerEvent): void {
  const { clientX: x, clientY: y } = event;
  const steps = [-driftOf(event), 0, driftOf(event)];
  rest = { x, y, spots: steps.flatMap((dx) => steps.map((dy) => ({ x: x + dx, y: y + dy, since: -Infinity }))) };
  refusal?.cancel();
  look(-Infinity);
}

function look(now = performance.now()): void {
  if (document.hidden || isRefusing()) return;
  for (const spot of rest?.spots ?? []) {
    const control = controlOf(document.elementFromPoint(spot.x, spot.y));
    if (control !== spot.control) Object.assign(spot, { control, since: now });
  }
}

/** Whether the event's control is too new in its place. If so, it is dimmed and out of reach until it has settled. */
function refuses({ target, timeStamp }: Event): boolean {
  const control = controlOf(target);
  // The press has gone through the dimmed control, to what is behind it.
  if (!control) return isRefusing();
  refusal?.cancel();
  look(timeStamp);
  const times = rest?.spots.filter((spot) => spot.control === control).map(({ since }) => since) ?? [];
  const remainingMs = Math.min(...times) + SETTLE_MS - timeStamp;
  if (times.length === 0 || remainingMs <= 0) return false;
  refusal = control.animate({ opacity: [0.5, 0.5], pointerEvents: ["none", "none"] }, Math.min(remainingMs, SETTLE_MS));
  return true;
}

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

function onPress(event: PointerEvent): void {
  isPressRefused = isAtRest(event) && refuses(event);
  if (isPressRefused) swallow(event);
  else aim(event);
}

function onMove(event: PointerEvent): void {
  if (isAtRest(event)) return;
  if (event.buttons === 0) aim(event);
  else rest = undefined;
}

function onClick(event: MouseEvent): void {
  // A click from the keyboard has no count. A tap goes to whatever is there when the finger lifts.
  if (event.detail > 0 && (isPressRefused || refuses(event))) swallow(event);
}

/** Applies the rule to the whole page. */
export function guardClicks(): void {
  addEventListener("pointerdown", onPress, true);
  addEventListener("pointermove", onMove, true);
  addEventListener("click", onClick, true);
  // Whoever scrolls brings a control under the pointer on purpose.
  for (const type of ["wheel", "pointercancel"]) {
    addEventListener(type, () => (rest = undefined), { capture: true, passive: true });
  }
  setInterval(() => look(), LOOK_EVERY_MS);
}
