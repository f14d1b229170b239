import { Moon, Sun, SunMoon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { IconButton } from "../controls/button.js";

const KEY = "waggle.theme";
const THEMES = {
  system: { icon: SunMoon, next: "light" },
  light: { icon: Sun, next: "dark" },
  dark: { icon: Moon, next: "system" },
} as const;

type Theme = keyof typeof THEMES;

/** The theme that this browser has chosen. */
export function storedTheme(): Theme {
  const stored = localStorage.getItem(KEY);
  return stored === "light" || stored === "dark" ? stored : "system";
}

/** Gives the page a theme. */
export function applyTheme(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
}

/** Steps through the system's theme, light and dark. */
export function ThemeButton(): ReactNode {
  const [theme, setTheme] = useState(storedTheme);
  const { icon, next } = THEMES[theme];
  function change(): void {
    localStorage.setItem(KEY, next);
    applyTheme(next);
    setTheme(next);
  }
  return <IconButton icon={icon} label={`Theme: ${theme}`} onClick={change} />;
}
