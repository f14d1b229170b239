/** The size of well-formed text in UTF-8, counted without encoding it. */
export function utf8Length(text: string): number {
  let bytes = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    // Each half of a surrogate pair stands for two of the pair's four bytes.
    if (unit >= 0x80) bytes += unit < 0x800 || (unit & 0xf800) === 0xd800 ? 1 : 2;
  }
  return bytes;
}

/** Whether the text ends in the first half of a surrogate pair. */
export const endsInsidePair = (text: string): boolean => (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
