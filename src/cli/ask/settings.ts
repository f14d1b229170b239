// The settings of `waggle ask`: reading `--set`, and printing them.

import { InvalidArgumentError } from "commander";
import type { Offer, SettingValues } from "../../client/index.js";
import { optionOf } from "../../protocol/settings.js";
import { note, oneLine, print, printTable } from "../output.js";

const DOES_NOT_ASK = "does not ask";

/** Adds one `--set ID=VALUE` to the earlier ones. */
export function parseChoice(text: string, earlier: SettingValues = {}): SettingValues {
  const [, id, value] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (!id || !value) throw new InvalidArgumentError("Write it as ID=VALUE; --settings lists them.");
  return { ...earlier, [id]: value };
}

export function printOffer(agentName: string, { settings, commands }: Offer): void {
  if (settings.length === 0) print(oneLine(`${agentName} has no settings.`));
  const rows = settings.flatMap(({ id, value: current, options }) =>
    options.map(({ value, name, skipsApprovals }) => [
      `${id}=${value}`,
      value === current ? "*" : "",
      skipsApprovals ? `${name} (${DOES_NOT_ASK})` : name,
    ]),
  );
  if (rows.length > 0) printTable([["SETTING", "NOW", "NAME"], ...rows]);
  if (commands.length === 0) return;
  print();
  const lines = commands.map(({ name, hint, description }) => [
    `/${name}`,
    [hint, description].filter(Boolean).join("  "),
  ]);
  printTable([["COMMAND", "WHAT IT TAKES AND DOES"], ...lines]);
}

export function noteSkippedApprovals(agentName: string, { settings }: Offer): void {
  for (const setting of settings) {
    if (!optionOf(setting, setting.value)?.skipsApprovals) continue;
    note(`with ${setting.id}=${setting.value}, ${agentName} ${DOES_NOT_ASK} before it acts`);
  }
}
