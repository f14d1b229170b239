const BYTE_ORDER_MARKS: Record<string, string> = { "255 254": "utf-16le", "254 255": "utf-16be" };

/**
 * The text of a file in UTF-8, or in UTF-16 with a byte order mark. The bytes decide, since browsers call a `.ts` file
 * a video; only a PDF can pass for text and not be any.
 */
export function attachmentText(bytes: Uint8Array, mimeType: string): string | undefined {
  if (mimeType === "application/pdf") return undefined;
  const encoding = BYTE_ORDER_MARKS[`${bytes[0]} ${bytes[1]}`] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

/** A text file as a passage of a prompt, for a model that takes no files. */
export function quotedAttachment(name: string, text: string): string {
  return `The attached file ${JSON.stringify(name)}:\n\n${text}`;
}
