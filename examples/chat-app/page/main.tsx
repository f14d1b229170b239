import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";
import { openSession } from "./backend.js";
import { SignIn } from "./sign-in.js";

const root = createRoot(document.getElementById("app") as HTMLElement);
openSession().then(
  (session) => root.render(<StrictMode>{session ? <App {...session} /> : <SignIn />}</StrictMode>),
  () => root.render(<p role="alert">The app cannot be reached. Reload to try again.</p>),
);
