import { type Progress, watched } from "./silence-watch.js";

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string | Blob;
  signal: AbortSignal;
  cache?: "no-store";
}

/** As much of a `Response` as the app client reads. Read its body once, in one of the three ways. */
export interface Answer extends Pick<Response, "status" | "body" | "text" | "blob"> {
  headers: Pick<Headers, "get">;
}

/** Carries a request of the app client. It follows no redirect, so a credential goes to its own origin only. */
export type Send = (url: URL, request: Outgoing, progress?: Progress) => Promise<Answer>;

export const sendWith =
  (fetchImpl: typeof fetch): Send =>
  async (url, request, progress) => {
    const response = await fetchImpl(url, { ...request, headers: new Headers(request.headers), redirect: "error" });
    return progress ? watched(response, progress) : response;
  };
