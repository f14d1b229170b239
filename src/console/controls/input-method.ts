import type { KeyboardEvent } from "react";

/** Safari ends a composition before it reports the Enter that confirms it, and marks that key only by this code. */
const INPUT_METHOD_KEY_CODE = 229;

/** Whether a key belongs to a composition, and so is no command. */
export function isForInputMethod(event: KeyboardEvent): boolean {
  return event.nativeEvent.isComposing || event.keyCode === INPUT_METHOD_KEY_CODE;
}
