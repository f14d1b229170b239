// Texts and labels are `Y.Text`s, which merge by character. A field may also hold a plain string, which becomes a
// `Y.Text` when it is first changed.

import { simpleDiffString } from "lib0/diff";
import { fingerprint, StandardIrreducible32 } from "lib0/hash/rabin";
import { encodeUtf8 } from "lib0/string";
import type { Doc, Map as YMap, Text as YText } from "yjs";

/** Not an origin that `Y.UndoManager` tracks: undoing a conversion would take other people's typing with it. */
const CONVERSION = Symbol("conversion");

const textClasses = new WeakMap<object, typeof YText>();

/** `Y.Text` from the same copy of Yjs as `doc`, so that none is loaded here. */
function textClassOf(doc: Doc): typeof YText {
  const DocClass = doc.constructor as typeof Doc;
  const textClass = textClasses.get(DocClass) ?? (new DocClass().getText().constructor as typeof YText);
  textClasses.set(DocClass, textClass);
  return textClass;
}

/** The text in a field's value. Anything that is not text reads as empty. */
export function readText(doc: Doc, value: unknown): string {
  if (typeof value === "string") return value;
  return value instanceof textClassOf(doc) ? value.toString() : "";
}

/** A value for a field of a new shape or arrow. */
export const newText = (doc: Doc, text: string): YText => new (textClassOf(doc))(text.toWellFormed());

/**
 * Puts a `Y.Text` with the same content in place of a plain string. If two peers each made their own, one would be
 * dropped with all that was typed into it. So it is written under a client id derived from the value that it
 * replaces: every peer writes the identical change, and Yjs applies it once.
 */
function convert(doc: Doc, fields: YMap<unknown>, name: string): YText {
  const text = newText(doc, readText(doc, fields.get(name)));
  const replaced = (fields._map.get(name) ?? fields._item)?.id;
  const hash = fingerprint(StandardIrreducible32, encodeUtf8(`${replaced?.client} ${replaced?.clock} ${name}`));
  const derivedId = hash.reduce((id, byte) => id * 256 + byte, 0);
  const ownId = doc.clientID;
  return doc.transact(() => {
    if (!doc.store.clients.has(derivedId)) doc.clientID = derivedId;
    fields.set(name, text);
    doc.clientID = ownId;
    return text;
  }, CONVERSION);
}

/**
 * Returns a function that changes a field to `next` by removing and inserting only the part that differs. Call that
 * within the edit's transaction, and this before it, so that a conversion is no part of the edit.
 */
export function prepareTextChange(doc: Doc, fields: YMap<unknown>, name: string, next: string | undefined): () => void {
  const value = fields.get(name);
  // Yjs would send half a surrogate pair as U+FFFD and keep it here, and the peers would differ for good.
  const wanted = next?.toWellFormed();
  if (wanted === undefined || wanted === readText(doc, value)) return () => {};
  const text = value instanceof textClassOf(doc) ? value : convert(doc, fields, name);
  return () => {
    // Another peer's embeds take up positions that the string does not show.
    if (text.length !== text.toString().length) text.delete(0, text.length);
    const { index, remove, insert } = simpleDiffString(text.toString(), wanted);
    text.delete(index, remove);
    text.insert(index, insert);
  };
}
