import { Moon, Sun, SunMoon } from "lucide-react";
import { type ReactNode, useSyncExternalStore } from "react";
import { IconButton } from "../controls/button.js";
import { storedValue } from "../session/stored-value.js";

const THEMES = {
  system: { icon: SunMoon, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

const choice = storedValue("waggle.theme");

function chosenTheme(): keyof typeof THEMES {
  const stored = choice.get();
  return stored === "light" || stored === "dark" ? stored : "system";
}

/** Gives the page the theme that this browser has chosen, now and whenever any tab chooses another. */
export function followTheme(): void {
  const apply = (): void => {
    document.documentElement.dataset.theme = chosenTheme();
  };
  apply();
  choice.subscribe(apply);
}

/** Steps through the system's theme, light and dark. */
export function ThemeButton(): ReactNode {
  const theme = useSyncExternalStore(choice.subscribe, chosenTheme);
  const { icon, next } = THEMES[theme];
  return <IconButton icon={icon} label={`Theme: ${theme}`} onClick={() => choice.set(next)} />;
}
