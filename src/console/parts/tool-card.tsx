import {
  Check,
  CircleDashed,
  CircleSlash,
  LoaderCircle,
  type LucideIcon,
  ShieldQuestionMark,
  ShieldX,
  X,
} from "lucide-react";
import { memo, type ReactNode } from "react";
import { type Approval, revealed, type ToolCall, type ToolState, titleBeside, toolInput } from "../../client/index.js";
import { CommandOutput, OutputGlimpse } from "./command-output.js";
import { Fold, Value } from "./fold.js";
import { fieldsOf, labelOf, textOf } from "./part-fields.js";
import { ToolInputView } from "./tool-input.js";
import { WholeParts } from "./whole-parts.js";
import "./tool-card.css";

const ICONS: Record<ToolState, LucideIcon> = {
  pending: CircleDashed,
  waiting: ShieldQuestionMark,
  running: LoaderCircle,
  completed: Check,
  failed: X,
  denied: ShieldX,
  unfinished: CircleSlash,
};

const RESULT_LABELS: Partial<Record<ToolState, string>> = { completed: "Result", denied: "Result", failed: "Error" };

/** The parts of one call. A result may come without its call. */
export interface CallParts {
  call?: unknown;
  result?: unknown;
  diffs: unknown[];
  output: unknown[];
}

/** Finds the other parts of a call among those of its reply. */
export function partsOf(call: unknown, tool: ToolCall, parts: unknown[]): CallParts {
  const at = (index: number): unknown => parts[index];
  return {
    call,
    result: at(tool.resultIndex ?? -1),
    diffs: tool.diffIndexes.map(at),
    output: tool.outputIndexes.map(at),
  };
}

const listOf = ({ call, result, diffs, output }: CallParts): unknown[] => [call, result, ...diffs, ...output];

/** How an approval has ended, in a word or two. */
export function verdictOf({ options, optionId }: Approval): string {
  const kind = options.find(({ id }) => id === optionId)?.kind;
  return kind
    ? `${kind.startsWith("allow") ? "Allowed" : "Denied"}${kind.endsWith("always") ? " always" : ""}`
    : "Cancelled";
}

function StateIcon({ state }: { state: ToolState }): ReactNode {
  const Icon = ICONS[state];
  return (
    <span className="tool-state" data-state={state} role="img" aria-label={state} title={state}>
      <Icon className={state === "running" ? "spin" : undefined} />
    </span>
  );
}

interface ToolCardProps extends CallParts {
  state: ToolState;
  /** One that is no longer pending. */
  approval?: Approval;
  isOpenAtFirst?: boolean;
  onToggle?(): void;
}

/** A call of a tool in one line, which opens to its input and its result. */
export const ToolCard = memo(
  function ToolCard(props: ToolCardProps): ReactNode {
    const { call, result, diffs, output, state, approval } = props;
    const { name, title, kind, command, path, arguments: input } = fieldsOf(call);
    const exitCode = fieldsOf(result).exit_code;
    const values = typeof input === "string" ? [input] : Object.values(fieldsOf(input));
    const hint = path ?? fieldsOf(fieldsOf(diffs[0]).data).path ?? values.find((value) => typeof value === "string");
    const subject = labelOf(command) || (labelOf(title) ? "" : labelOf(hint));
    const label = titleBeside(labelOf(title), labelOf(command)) || labelOf(name) || (call ? "Tool" : "Tool result");
    const summary = (
      <>
        <StateIcon state={state} />
        <strong className="one-line">{revealed(label)}</strong>
        <code className="grow one-line">{revealed(subject)}</code>
        {typeof exitCode === "number" && exitCode !== 0 && <span className="tag failure">exit {exitCode}</span>}
        {approval && <span className="tag">{verdictOf(approval)}</span>}
      </>
    );
    const isCommand = kind === "execute" || labelOf(command) !== "";
    const latest = output.length > 0 ? output.slice(-2) : [result];
    const glimpse = isCommand && state === "running" && (
      <WholeParts parts={latest}>{(parts) => <OutputGlimpse pieces={parts.map(asPiece)} />}</WholeParts>
    );
    return (
      <Fold
        className={`card tool ${labelOf(command) ? "has-command" : ""}`}
        summary={summary}
        whileClosed={glimpse}
        isOpenAtFirst={props.isOpenAtFirst}
        onToggle={props.onToggle}
      >
        <WholeParts parts={listOf(props)}>
          {([call, result, ...rest]) => (
            <>
              {approval?.detail && approval.detail !== fieldsOf(call).command && (
                <Value label={revealed(approval.title)} value={revealed(approval.detail)} />
              )}
              <ToolInputView input={toolInput(call, rest.slice(0, diffs.length), approval?.detail)} />
              <Result result={result} output={rest.slice(diffs.length)} state={state} isCommand={isCommand} />
            </>
          )}
        </WholeParts>
      </Fold>
    );
  },
  (old, fresh) => {
    const [before, now] = [listOf(old), listOf(fresh)];
    const isSame = old.state === fresh.state && old.approval === fresh.approval && before.length === now.length;
    return isSame && before.every((part, index) => part === now[index]);
  },
);

/** An agent may give a command's output whole, as its result. */
const asPiece = (part: unknown): unknown =>
  "text" in fieldsOf(part) ? part : { text: textOf(fieldsOf(part).content) };

function Result(props: { result: unknown; output: unknown[]; state: ToolState; isCommand: boolean }): ReactNode {
  const { result, output, state, isCommand } = props;
  const { content = null, exit_code: exitCode } = fieldsOf(result);
  const isPrinted = content === null || (isCommand && typeof content === "string");
  return (
    <>
      {isPrinted ? (
        <CommandOutput pieces={content === null ? output : [{ text: content }]} />
      ) : (
        <Value label={RESULT_LABELS[state] ?? "Output so far"} value={content} />
      )}
      {typeof exitCode === "number" && <div className="exit-code">Exit code {exitCode}</div>}
    </>
  );
}
