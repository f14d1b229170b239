import type { FormEvent, ReactNode } from "react";
import { Button } from "../controls/button.js";
import { signInWith } from "./session.js";

function submit(event: FormEvent<HTMLFormElement>): void {
  event.preventDefault();
  const link = String(new FormData(event.currentTarget).get("link"));
  void signInWith(link.split("#sign-in=")[1]?.trim() ?? "");
}

/** An app on an iPhone's home screen has no address bar, and links do not open in it. */
export function LinkForm(): ReactNode {
  return (
    <form className="row link-form" onSubmit={submit}>
      <input
        className="field"
        name="link"
        aria-label="Sign-in link"
        placeholder="Or paste a sign-in link"
        autoComplete="off"
        required
      />
      <Button type="submit">Sign in</Button>
    </form>
  );
}
