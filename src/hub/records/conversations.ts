import { Refusal } from "../../protocol/errors.js";
import { query } from "../storage/query.js";
import { IS_NOT_DELETED } from "./erasures.js";

export const conversationById = query((db, p: { id: string }) =>
  db.selectFrom("conversations").selectAll().where("id", "=", p.id).where(IS_NOT_DELETED),
);

export const noSuchConversation = (id: string): Refusal =>
  new Refusal("not_found", `there is no conversation ${JSON.stringify(id)}`);
