import { LoaderCircle, X } from "lucide-react";
import { createContext, type ReactNode, use, useEffect, useId, useLayoutEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { Problem, useAction } from "./action.js";
import { Button, IconButton } from "./button.js";

interface DialogProps {
  title: string;
  children: ReactNode;
  onClose(): void;
}

/** Tells a dialog that a request is under way. Closing would look like cancelling it, so the dialog stays. */
const SetBusy = createContext<(isBusy: boolean) => void>(() => {});

/** A modal window, open for as long as it is rendered. */
export function Dialog({ title, children, onClose }: DialogProps): ReactNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const [isBusy, setBusy] = useState(false);
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    // On a phone, the keyboard for a field that few need would cover the rest.
    const field = dialog.current?.querySelector<HTMLInputElement>("input:not([data-optional])");
    field?.select();
    field?.focus();
    return () => opener?.focus();
  }, []);
  return createPortal(
    <dialog
      ref={dialog}
      className="dialog"
      aria-labelledby={id}
      onCancel={(event) => isBusy && event.preventDefault()}
      // A browser lets a page turn down only the first Escape.
      onClose={() => (isBusy ? dialog.current?.showModal() : onClose())}
    >
      <header>
        <h2 id={id}>{title}</h2>
        <IconButton icon={X} label="Close" disabled={isBusy} onClick={onClose} />
      </header>
      <SetBusy value={setBusy}>{children}</SetBusy>
    </dialog>,
    document.body,
  );
}

interface QuestionProps {
  /** The words on the button that goes ahead. */
  verb: string;
  tone?: "primary" | "danger";
  children: ReactNode;
  /** `answer` is the text in the field named so, if there is one. */
  onSubmit(answer: string): Promise<unknown>;
  onCancel(): void;
}

/** A form for a dialog. It stays, with the reason, if what it sets off fails. */
export function Question({ verb, tone = "primary", children, onSubmit, onCancel }: QuestionProps): ReactNode {
  const { run, isBusy, problem } = useAction();
  const setBusy = use(SetBusy);
  useLayoutEffect(() => {
    setBusy(isBusy);
    return () => setBusy(false);
  }, [setBusy, isBusy]);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        const answer = String(new FormData(event.currentTarget).get("answer") ?? "").trim();
        void run(() => onSubmit(answer));
      }}
    >
      {children}
      <Problem text={problem} />
      <footer>
        <Button disabled={isBusy} onClick={onCancel}>
          Cancel
        </Button>
        <Button type="submit" tone={tone} disabled={isBusy}>
          {isBusy && <LoaderCircle className="spin" />} {verb}
        </Button>
      </footer>
    </form>
  );
}

/** A dialog with one question, which closes when its answer has been carried out. */
export function Ask({
  title,
  onClose,
  onSubmit,
  ...question
}: DialogProps & Omit<QuestionProps, "onCancel">): ReactNode {
  return (
    <Dialog title={title} onClose={onClose}>
      <Question {...question} onCancel={onClose} onSubmit={(answer) => onSubmit(answer).then(onClose)} />
    </Dialog>
  );
}
