import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Client, TerminalState } from "../../client/index.js";
import { Display, type Notice } from "./display.js";
import { KeyBar } from "./key-bar.js";
import { stayAboveKeyboard } from "./on-screen-keyboard.js";
import "@xterm/xterm/css/xterm.css";
import "./terminal.css";

const NOTICE_MS = 4000;
const NOTICES: Record<Notice, string> = {
  "keys-lost": "Some keys did not reach the terminal",
  "copied-selection": "Copied",
  "copied-screen": "Copied the screen. Press and hold to select less.",
  "copy-refused": "The browser does not allow copying",
};

interface TerminalPaneProps {
  client: Client;
  agentId: string;
  /** For a host, which has a terminal for each conversation. */
  conversationId?: string;
}

/** An agent's shared terminal, filling its parent. */
export default function TerminalPane(props: TerminalPaneProps): ReactNode {
  const [tries, setTries] = useState(0);
  return <Pane key={`${props.agentId} ${tries}`} {...props} onRetry={() => setTries(tries + 1)} />;
}

function describe(state: TerminalState | undefined, hasKeyboard: boolean): string {
  if (!state) return "Connecting…";
  if (state.status !== "connected") return "Reconnecting…";
  if (!state.online) return "The agent is offline";
  if (state.controlling) return hasKeyboard ? "You are in control" : "Select the terminal to type";
  if (state.controller === "owner") return "The owner is in control, elsewhere";
  return `${state.controller ?? "Nobody"} is in control`;
}

function Pane({ client, agentId, conversationId, onRetry }: TerminalPaneProps & { onRetry(): void }): ReactNode {
  const pane = useRef<HTMLDivElement>(null);
  const screen = useRef<HTMLDivElement>(null);
  const bar = useRef<HTMLDivElement>(null);
  const [display, setDisplay] = useState<Display>();
  const [{ state, mayControl }, setSeen] = useState<{ state?: TerminalState; mayControl?: boolean }>({});
  const [failure, setFailure] = useState<Error>();
  const [isCtrlHeld, setCtrlHeld] = useState(false);
  const [isReading, setReading] = useState(false);
  const [hasKeyboard, setHasKeyboard] = useState(false);
  const [notice, setNotice] = useState<{ kind: Notice }>();

  useEffect(() => stayAboveKeyboard(pane.current as HTMLDivElement), []);

  // Word of lost keys stays for as long as the connection is down.
  const isConnected = state?.status === "connected";
  useEffect(() => {
    if (!notice || (notice.kind === "keys-lost" && !isConnected)) return;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice, isConnected]);

  useEffect(() => {
    let isWanted = true;
    const made = new Display(screen.current as HTMLDivElement, {
      onState: (state, mayControl) => setSeen({ state, mayControl }),
      onNotice: (kind) => setNotice({ kind }),
      onKeyboard: setHasKeyboard,
      onCtrl: setCtrlHeld,
      onLeave: () => bar.current?.querySelector<HTMLElement>("button:last-child")?.focus(),
    });
    setDisplay(made);
    made.connect(client, agentId, conversationId).catch((error: Error) => isWanted && setFailure(error));
    return () => {
      isWanted = false;
      made.dispose();
    };
  }, [client, agentId, conversationId]);

  function switchControl(): void {
    if (state?.controlling) display?.session?.releaseControl();
    else {
      display?.session?.takeControl();
      display?.focus();
    }
  }

  function switchReading(): void {
    display?.setScreenReader(!isReading);
    setReading(!isReading);
  }

  const error = failure ?? state?.error;
  const tone = state?.controlling ? "controlling" : state?.online ? "watching" : "waiting";
  return (
    <div className="terminal-pane" data-tone={tone} ref={pane}>
      {error ? (
        <div className="terminal-failure" role="alert">
          <strong>The terminal is not available</strong>
          <span>{error.message}</span>
          <button type="button" className="button" onClick={onRetry}>
            Try again
          </button>
        </div>
      ) : (
        <div className="terminal-bar" ref={bar}>
          <span className="terminal-status" role="status">
            {describe(state, hasKeyboard)}
          </span>
          <span className="terminal-hint">
            <kbd>Ctrl</kbd> <kbd>]</kbd> leaves
          </span>
          <button type="button" className="button terminal-reading" aria-pressed={isReading} onClick={switchReading}>
            Screen reader mode
          </button>
          {mayControl && state?.online && (
            <button type="button" className="button" onClick={switchControl}>
              {state.controlling ? "Release" : state.controller ? "Take over" : "Take control"}
            </button>
          )}
        </div>
      )}
      <div className="terminal-frame" hidden={error !== undefined}>
        <div className="terminal-screen" ref={screen} />
        {notice && (
          <div className="terminal-notice" role="alert" data-kind={notice.kind}>
            {NOTICES[notice.kind]}
          </div>
        )}
      </div>
      {display && state && !error && (
        <KeyBar
          display={display}
          mayControl={mayControl === true}
          isControlling={state.controlling}
          isCtrlHeld={isCtrlHeld}
        />
      )}
    </div>
  );
}
