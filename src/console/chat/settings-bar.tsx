import { Brain, ChevronDown, Cpu, type LucideIcon, Shield, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Setting, SettingOption, SettingValues, Usage } from "../../client/index.js";
import { Problem, useAction } from "../controls/action.js";
import { Ask } from "../controls/dialog.js";
import { UsageMeter } from "./usage-meter.js";
import "./settings-bar.css";

const ICONS: Record<NonNullable<Setting["kind"]>, LucideIcon> = { mode: Shield, model: Cpu, effort: Brain };
const DOES_NOT_ASK = "does not ask";

interface SettingsBarProps {
  agentName: string;
  settings: readonly Setting[];
  usage?: Usage;
  isLocked?: boolean;
  onChoose(values: SettingValues): Promise<unknown>;
}

/** The conversation's settings and usage, under the composer. It shows a value only once the hub has stored it. */
export function SettingsBar({ agentName, settings, usage, isLocked, onChoose }: SettingsBarProps): ReactNode {
  const { run, isBusy, problem } = useAction();
  const [risky, setRisky] = useState<{ id: string; option: SettingOption }>();
  if (settings.length === 0 && !usage) return null;

  function choose(id: string, option: SettingOption): void {
    // An arrow key on a closed list is enough to choose, and the agent would act on that at once.
    if (option.skipsApprovals) setRisky({ id, option });
    else void run(() => onChoose({ [id]: option.value }));
  }

  return (
    <>
      <Problem text={problem} />
      <fieldset className="settings-bar" aria-label="Settings" aria-busy={isBusy} disabled={isLocked}>
        {settings.map((setting) => (
          <Choice key={setting.id} setting={setting} onChoose={(option) => choose(setting.id, option)} />
        ))}
        {usage && <UsageMeter usage={usage} />}
      </fieldset>
      {risky && (
        <Ask
          title={`Let ${agentName} act without asking?`}
          verb="Do not ask"
          tone="danger"
          onSubmit={() => onChoose({ [risky.id]: risky.option.value })}
          onClose={() => setRisky(undefined)}
        >
          <p>
            With <bdi>“{risky.option.name}”</bdi>, it can act in this conversation without your approval.
          </p>
          {risky.option.description && <p className="muted">{risky.option.description}</p>}
        </Ask>
      )}
    </>
  );
}

/** The browser's own list lies unseen over the label: it suits a phone, a keyboard and hundreds of models. */
function Choice({ setting, onChoose }: { setting: Setting; onChoose(option: SettingOption): void }): ReactNode {
  const { name, kind, value, options } = setting;
  const current = options.find((option) => option.value === value);
  const Icon = current?.skipsApprovals ? TriangleAlert : kind && ICONS[kind];
  return (
    <span className="setting" data-skips-approvals={current?.skipsApprovals || undefined}>
      {Icon && <Icon />}
      <span className="one-line" aria-hidden>
        {!kind && <bdi>{name}: </bdi>}
        <bdi>{current?.name}</bdi>
      </span>
      {current?.skipsApprovals && <strong aria-hidden>{DOES_NOT_ASK}</strong>}
      <ChevronDown />
      <select
        aria-label={name}
        title={[name, current?.description ?? setting.description].filter(Boolean).join(": ")}
        value={value}
        onChange={({ target }) => onChoose(options[target.selectedIndex] as SettingOption)}
      >
        {options.map((option) => (
          <option key={option.value} value={option.value} title={option.description}>
            {option.skipsApprovals ? `${option.name} (${DOES_NOT_ASK})` : option.name}
          </option>
        ))}
      </select>
    </span>
  );
}
