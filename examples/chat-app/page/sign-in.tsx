import { type SubmitEvent, useState } from "react";
import { post } from "./backend.js";

export function SignIn() {
  const [problem, setProblem] = useState("");

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget, event.nativeEvent.submitter);
    const fields = new URLSearchParams({ name: `${form.get("name")}`, password: `${form.get("password")}` });
    post(`${form.get("route")}`, fields).then(
      () => location.reload(),
      (error) => setProblem(error.message),
    );
  }

  return (
    <form className="sign-in" onSubmit={submit}>
      <h1>Shop assistant</h1>
      <label>
        Name <input name="name" autoComplete="username" autoCapitalize="none" required />
      </label>
      <label>
        Password <input name="password" type="password" autoComplete="current-password" required />
      </label>
      {problem && <p role="alert">{problem}</p>}
      <button type="submit" name="route" value="sign-in" className="primary">
        Sign in
      </button>
      <button type="submit" name="route" value="sign-up">
        Create account
      </button>
    </form>
  );
}
