import { setFlagsFromString } from "node:v8";

/** Suits V8's collector to a hub. This process is ours to tune, unlike an embedder's. */
export function tuneHeap(): void {
  // Left alone, garbage grows to several times the live heap.
  setFlagsFromString("--heap-growing-percent=40");
  // After one burst of new replies, V8 would allocate every later patch as if it would live long.
  setFlagsFromString("--no-allocation-site-pretenuring");
}
