import { getToolName, isToolUIPart, type UIDataTypes, type UIMessage } from "ai";
import { memo, type SubmitEvent, useState } from "react";
import type { WaggleChat } from "waggle-harness/react";

/** The tools of agent.mjs. */
type Tools = {
  listOrders: { input: object; output: object[] };
  cancelOrder: { input: { id: string }; output: string };
  getTimeZone: { input: object; output: string };
  askDeliveryDay: { input: { days: string[] }; output: string };
};
export type ShopMessage = UIMessage<unknown, UIDataTypes, Tools>;

type Actions = Pick<
  WaggleChat<ShopMessage>,
  "sendMessage" | "regenerate" | "addToolOutput" | "addToolApprovalResponse"
> & {
  options: { body: object };
};

export const Message = memo(({ message, ...actions }: { message: ShopMessage } & Actions) => {
  const [draft, setDraft] = useState<string>();
  const { sendMessage, regenerate, options } = actions;
  const { id: messageId, role, parts } = message;

  function save(event: SubmitEvent) {
    event.preventDefault();
    if (draft) void sendMessage({ text: draft, messageId }, options);
    setDraft(undefined);
  }

  if (draft !== undefined) {
    return (
      <form className="row" onSubmit={save}>
        <input aria-label="Edited message" value={draft} onChange={({ target }) => setDraft(target.value)} />
        <button type="button" onClick={() => setDraft(undefined)}>
          Cancel
        </button>
        <button type="submit" className="primary">
          Save
        </button>
      </form>
    );
  }
  const edit = () => setDraft(parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
  return (
    <article className={role}>
      {parts.map((part, index) => (
        <Part key={index} part={part} {...actions} />
      ))}
      <button
        type="button"
        className="quiet"
        onClick={role === "user" ? edit : () => regenerate({ messageId, ...options })}
      >
        {role === "user" ? "Edit" : "Regenerate"}
      </button>
    </article>
  );
});

const TOOL_STATES: Record<string, string> = {
  "output-available": "done",
  "output-error": "did not finish",
  "output-denied": "denied",
};

function Part({ part, addToolOutput, addToolApprovalResponse }: { part: ShopMessage["parts"][0] } & Actions) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "tool-cancelOrder" && part.state === "approval-requested") {
    const answer = (approved: boolean) => addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <fieldset className="row">
        <legend>Cancel order {part.input.id}?</legend>
        <button type="button" className="primary" onClick={() => answer(true)}>
          Approve
        </button>
        <button type="button" onClick={() => answer(false)}>
          Deny
        </button>
      </fieldset>
    );
  }
  if (part.type === "tool-askDeliveryDay" && part.state === "input-available") {
    const { toolCallId, input } = part;
    const choose = (output: string) => addToolOutput({ tool: "askDeliveryDay", toolCallId, output });
    return (
      <fieldset className="row">
        <legend>Which day suits you?</legend>
        {input.days.map((day) => (
          <button key={day} type="button" onClick={() => choose(day)}>
            {day}
          </button>
        ))}
      </fieldset>
    );
  }
  return isToolUIPart(part) && <small>{`${getToolName(part)}: ${TOOL_STATES[part.state] ?? "running"}`}</small>;
}
