import { createRoot } from "react-dom/client";
import "./theme.css";
import "./controls/controls.css";
import { guardClicks } from "./controls/click-guard.js";
import { App } from "./session/app.js";
import { startSession } from "./session/session.js";
import { followTheme } from "./shell/theme-choice.js";

followTheme();
guardClicks();
startSession();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
