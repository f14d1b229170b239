import { Refusal } from "../../protocol/errors.js";
import { query } from "../storage/query.js";

export const conversationById = query((db, p: { id: string }) =>
  db.selectFrom("conversations").selectAll().where("id", "=", p.id),
);

export const noSuchConversation = (id: string): Refusal =>
  new Refusal("not_found", `there is no conversation ${JSON.stringify(id)}`);
