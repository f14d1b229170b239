import { createClient } from "waggle-harness/client";

/** Calls a route of the backend. An error's `cause` is the status with which it refused. */
export async function post(route: string, body?: URLSearchParams) {
  const response = await fetch(`/api/${route}`, { method: "POST", body });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error, { cause: response.status });
  return answer;
}

const isSignedOut = (error: unknown) => error instanceof Error && error.cause === 401;

export type Session = NonNullable<Awaited<ReturnType<typeof openSession>>>;

/** The signed-in user and their way to the hub, or nothing if nobody is signed in. */
export async function openSession() {
  try {
    const { name, hubUrl, agentId }: Record<"name" | "hubUrl" | "agentId", string> = await post("me");
    return { name, agentId, client: createClient({ hubUrl, getToken }) };
  } catch (error) {
    if (!isSignedOut(error)) throw error;
  }
}

/** The client calls this at its first request, and again whenever the token has expired. */
async function getToken(): Promise<string> {
  try {
    return (await post("chat-token")).token;
  } catch (error) {
    if (isSignedOut(error)) location.reload();
    throw error;
  }
}
