import { isUtf8 } from "node:buffer";

/** Whether bytes are UTF-8 text. UTF-16 can pass for UTF-8, but is full of NULs. */
export function isText(bytes: Uint8Array): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}
