/**
 * The text of a file in UTF-8, or in UTF-16 with a byte order mark. The bytes decide, since browsers call a `.ts` file
 * a video; only a PDF can pass for text and not be any.
 */
export function attachmentText(bytes: Uint8Array, mimeType: string): string | undefined {
  if (mimeType === "application/pdf") return undefined;
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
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
