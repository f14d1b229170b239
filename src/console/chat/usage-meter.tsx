import type { ReactNode } from "react";
import type { Usage } from "../../client/index.js";

const NEARLY_FULL = 0.8;
const COUNT = new Intl.NumberFormat(undefined, { notation: "compact" });
const PERCENT = new Intl.NumberFormat(undefined, { style: "percent" });

function costText({ amount, currency }: NonNullable<Usage["cost"]>): string {
  // A first turn often costs less than a cent.
  const digits = amount < 0.01 ? { maximumSignificantDigits: 1 } : { maximumFractionDigits: 2 };
  // Intl throws on anything but three letters, and an agent may count in credits.
  if (!/^[a-z]{3}$/i.test(currency)) return `${amount.toLocaleString(undefined, digits)} ${currency}`;
  return amount.toLocaleString(undefined, { style: "currency", currency, ...digits });
}

/** How full the model's context is, and what the conversation has cost. */
export function UsageMeter({ usage: { contextUsed, contextSize, cost } }: { usage: Usage }): ReactNode {
  const share = contextUsed !== undefined && contextSize ? Math.min(1, contextUsed / contextSize) : undefined;
  const tokens = `${[contextUsed, contextSize].flatMap((count) => (count === undefined ? [] : COUNT.format(count))).join(" of ")} tokens`;
  return (
    <span className="usage">
      {share !== undefined && (
        <span title={`Context: ${tokens}`} data-nearly-full={share >= NEARLY_FULL || undefined}>
          <svg viewBox="0 0 16 16" role="img" aria-label={`Context: ${tokens}`}>
            <circle cx="8" cy="8" r="6" />
            <circle cx="8" cy="8" r="6" pathLength="1" strokeDasharray={`${share} 1`} />
          </svg>
          {PERCENT.format(share)}
        </span>
      )}
      {share === undefined && contextUsed !== undefined && <span title="Context">{tokens}</span>}
      {cost && <bdi title="Cost so far">{costText(cost)}</bdi>}
    </span>
  );
}
