import { lazy, Suspense } from "react";
import { createRoot } from "react-dom/client";
import "./theme.css";
import { createClient, mintOwnerToken, signIn } from "../client/index.js";

const TerminalPane = lazy(() => import("./terminal/terminal-pane.js"));
const CanvasPane = lazy(() => import("./canvas/canvas-pane.js"));

const hubUrl = location.origin;
const linkToken = new URLSearchParams(location.hash.slice(1)).get("sign-in");
if (linkToken) localStorage.setItem("waggle.credential", await signIn({ hubUrl, linkToken }));
history.replaceState(null, "", location.pathname + location.search);
const credential = localStorage.getItem("waggle.credential") ?? "";
const client = createClient({ hubUrl, getToken: () => mintOwnerToken({ hubUrl, credential }) });
const [, kind, id = ""] = location.pathname.split("/");
const agentId = kind === "conversations" ? (await client.getConversation(id)).agentId : id;
const pane = new URLSearchParams(location.search).get("pane");

createRoot(document.getElementById("root") as HTMLElement).render(
  <main style={{ display: "flex", flex: 1 }}>
    <Suspense>
      {pane === "terminal" && <TerminalPane client={client} agentId={agentId} />}
      {pane === "canvas" && <CanvasPane client={client} agentId={agentId} canvasId={id} />}
    </Suspense>
  </main>,
);
