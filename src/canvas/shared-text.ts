// A text or a label is a plain string, which any Yjs program can read and write. From its first change on, a `Y.Text`
// beside it lets changes merge by character. Each change also writes the string, and gives the `Y.Text` the string's
// hash. If the two do not match, a program has written the string alone, and the string counts.

import { simpleDiffString } from "lib0/diff";
import { fingerprint, StandardIrreducible32 } from "lib0/hash/rabin";
import { encodeUtf8 } from "lib0/string";
import type { Doc, Map as YMap, Text as YText } from "yjs";

export type TextField = "text" | "label";

const SHARED_FIELDS = { text: "sharedText", label: "sharedLabel" } as const;
const HASH_ATTRIBUTE = "stringHash";
/** Not an origin that `Y.UndoManager` tracks: removing a `Y.Text` would take other people's typing with it. */
const SHARING = Symbol("sharing");

const textClasses = new WeakMap<object, typeof YText>();

/** `Y.Text` from the same copy of Yjs as `doc`, so that none is loaded here. */
function textClassOf(doc: Doc): typeof YText {
  const DocClass = doc.constructor as typeof Doc;
  const textClass = textClasses.get(DocClass) ?? (new DocClass().getText().constructor as typeof YText);
  textClasses.set(DocClass, textClass);
  return textClass;
}

const hash = (text: string): number =>
  fingerprint(StandardIrreducible32, encodeUtf8(text)).reduce((sum, byte) => sum * 256 + byte, 0);

/** Undoing a change that was made at the same time as another removes the string and its hash, which then match. */
const hashOfField = (value: unknown): number | undefined => (typeof value === "string" ? hash(value) : undefined);

/** The field's `Y.Text`, unless it has none or a program has written over it. */
function sharedTextOf(doc: Doc, fields: YMap<unknown>, name: TextField): YText | undefined {
  const shared = fields.get(SHARED_FIELDS[name]);
  if (!(shared instanceof textClassOf(doc))) return undefined;
  return shared.getAttribute(HASH_ATTRIBUTE) === hashOfField(fields.get(name)) ? shared : undefined;
}

/** The text of a field. Anything that is not text reads as empty. */
export function readText(doc: Doc, fields: YMap<unknown>, name: TextField): string {
  const value = sharedTextOf(doc, fields, name)?.toString() ?? fields.get(name);
  return typeof value === "string" ? value : "";
}

/**
 * Gives a field a new `Y.Text`. If two peers each made their own, one would be dropped with all that was typed into
 * it. So it is written under a client id derived from the values that it starts from: every peer writes the identical
 * change, and Yjs applies it once.
 */
function share(doc: Doc, fields: YMap<unknown>, name: TextField): YText {
  const shared = new (textClassOf(doc))(readText(doc, fields, name).toWellFormed());
  shared.setAttribute(HASH_ATTRIBUTE, hashOfField(fields.get(name)));
  const sources = [fields._item, fields._map.get(name), fields._map.get(SHARED_FIELDS[name])];
  const derivedId = hash(JSON.stringify([name, ...sources.map((item) => item?.lastId)]));
  const ownId = doc.clientID;
  return doc.transact(() => {
    if (!doc.store.clients.has(derivedId)) doc.clientID = derivedId;
    fields.set(SHARED_FIELDS[name], shared);
    doc.clientID = ownId;
    return shared;
  }, SHARING);
}

/**
 * Returns a function that changes a field to `next` by removing and inserting only the part that differs. Call that
 * within the edit's transaction, and this before it, so that making the `Y.Text` is no part of the edit.
 */
export function prepareTextChange(doc: Doc, fields: YMap<unknown>, name: TextField, next?: string): () => void {
  // Yjs would send half a surrogate pair as U+FFFD and keep it here, and the peers would differ for good.
  const wanted = next?.toWellFormed();
  if (wanted === undefined || wanted === readText(doc, fields, name)) return () => {};
  const shared = sharedTextOf(doc, fields, name) ?? share(doc, fields, name);
  return () => {
    // Another peer's embeds take up positions that the string does not show.
    if (shared.length !== shared.toString().length) shared.delete(0, shared.length);
    const { index, remove, insert } = simpleDiffString(shared.toString(), wanted);
    shared.delete(index, remove);
    shared.insert(index, insert);
    // Always written together, so that of two changes made at once, Yjs keeps the same one's string and hash.
    fields.set(name, wanted);
    shared.setAttribute(HASH_ATTRIBUTE, hash(wanted));
  };
}
