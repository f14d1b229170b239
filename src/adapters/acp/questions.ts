// An agent's questions as forms, and the answers in the shape that it expects.

import type {
  CreateElicitationResponse,
  ElicitationSchema,
  EnumOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from "@agentclientprotocol/sdk";
import type { QuestionField, QuestionResult } from "../../harness/index.js";

export interface Form<Response> {
  fields: QuestionField[];
  respond(result: QuestionResult): Response;
}

interface Choices {
  enum?: string[] | null;
  oneOf?: EnumOption[] | null;
  anyOf?: EnumOption[];
}

/** What is read of any of the kinds of property in a schema. */
interface Property extends Choices {
  type: string;
  title?: string | null;
  description?: string | null;
  minimum?: number | null;
  maximum?: number | null;
  items?: Choices;
  _meta?: { codex?: { isSecret?: boolean } } | null;
}

const YES_OR_NO = [
  { value: "true", label: "Yes" },
  { value: "false", label: "No" },
];
/** Claude and Codex follow a choice with a text field for an answer of one's own, whose id has one of these endings. */
const OWN_ANSWER_ENDINGS = ["_custom", "_note"];
/** Codex also wants this choice made then. */
const OWN_ANSWER_CHOICE = "None of the above";

/** Throws if the schema requires a kind of answer that a form does not have. */
export function elicitationForm(schema: ElicitationSchema): Form<CreateElicitationResponse> {
  const properties = new Map(Object.entries((schema.properties ?? {}) as Record<string, Property>));
  const isRequired = (id: string): boolean => schema.required?.includes(id) ?? false;
  const ownAnswerIds = new Map<string, string>();
  const fields: QuestionField[] = [];
  for (const [id, property] of properties) {
    const field = fieldOf(id, property, !isRequired(id));
    if (!field && isRequired(id)) throw new Error(`the coding agent asked for a value of the type "${property.type}"`);
    if (!field) continue;
    fields.push(field);
    const ownId = OWN_ANSWER_ENDINGS.map((ending) => id + ending).find((candidate) => properties.has(candidate));
    if (field.type !== "choice" || !ownId || !isOwnAnswer(property, properties.get(ownId)) || isRequired(ownId))
      continue;
    ownAnswerIds.set(id, ownId);
    properties.delete(ownId);
    Object.assign(field, { other: true, options: field.options.filter(({ value }) => value !== OWN_ANSWER_CHOICE) });
  }

  function contentOf(id: string, answer: QuestionResult["answers"][string]): [string, typeof answer | boolean][] {
    const property = properties.get(id);
    if (property?.type === "boolean") return [[id, answer === "true"]];
    const ownId = ownAnswerIds.get(id);
    const offered = optionsOf(property?.items ?? property ?? {}).map(({ value }) => value);
    const own = ownId && [answer].flat().find((value) => !offered.includes(String(value)));
    if (!ownId || !own) return [[id, answer]];
    if (Array.isArray(answer))
      return [
        [id, answer.filter((value) => value !== own)],
        [ownId, own],
      ];
    return offered.includes(OWN_ANSWER_CHOICE)
      ? [
          [id, OWN_ANSWER_CHOICE],
          [ownId, own],
        ]
      : [[ownId, own]];
  }

  return {
    fields,
    respond({ outcome, answers }) {
      if (outcome !== "answered") return { action: outcome === "declined" ? "decline" : "cancel" };
      const content = Object.entries(answers).flatMap(([id, answer]) => contentOf(id, answer));
      return { action: "accept", content: Object.fromEntries(content) };
    },
  };
}

/** An MCP server's form may have such ids too, for a note that goes with the choice. */
function isOwnAnswer(choice: Property, text: Property | undefined): boolean {
  return text?.type === "string" && (text.title === "Other" || Boolean(choice._meta?.codex));
}

function fieldOf(id: string, property: Property, optional: boolean): QuestionField | undefined {
  const { type, title, description, minimum, maximum, items } = property;
  const about = { id, label: title || id, description: description ?? undefined, optional };
  const options = optionsOf(items ?? property);
  if (options.length > 0) return { ...about, type: "choice", options, multiple: type === "array" };
  if (type === "boolean") return { ...about, type: "choice", options: YES_OR_NO };
  if (type === "string") return { ...about, type: "text", secret: property._meta?.codex?.isSecret };
  if (type !== "number" && type !== "integer") return undefined;
  return {
    ...about,
    type: "number",
    min: minimum ?? undefined,
    max: maximum ?? undefined,
    integer: type === "integer",
  };
}

function optionsOf(choices: Choices): { value: string; label?: string; description?: string }[] {
  const titled = choices.oneOf ?? choices.anyOf;
  if (!titled) return (choices.enum ?? []).map((value) => ({ value }));
  return titled.map(({ const: value, title, description }) => ({
    value,
    label: title,
    description: description ?? undefined,
  }));
}

interface QwenQuestion {
  question: string;
  multiSelect?: boolean;
  options: { label: string; description?: string }[];
}

/** Qwen asks its questions as a request for permission, and takes the answers beside the outcome. */
export function qwenForm({ toolCall, options }: RequestPermissionRequest): Form<RequestPermissionResponse> | undefined {
  const questions = toolCall._meta?.qwenQuestions as QwenQuestion[] | undefined;
  if (!Array.isArray(questions)) return undefined;
  return {
    fields: questions.map(({ question, multiSelect, options }, index) => ({
      id: String(index),
      label: question,
      type: "choice",
      options: options.map(({ label, description }) => ({ value: label, description })),
      multiple: multiSelect,
      other: true,
    })),
    respond({ outcome, answers }) {
      const kind = { answered: "allow_once", declined: "reject_once", cancelled: undefined }[outcome];
      const texts = Object.entries(answers).map(([id, answer]) => [id, [answer].flat().join(", ")]);
      return {
        ...permissionOf(options.find((option) => option.kind === kind)?.optionId),
        answers: Object.fromEntries(texts),
      };
    },
  };
}

/** The answer to a request for permission, with the option that a person chose, if anyone did. */
export function permissionOf(optionId?: string): RequestPermissionResponse {
  return { outcome: optionId === undefined ? { outcome: "cancelled" } : { outcome: "selected", optionId } };
}
