// The programs that can put an https address in front of a hub, and how to read what they print.

export interface TunnelProgram {
  command: string;
  args(hubUrl: URL): string[];
  /** Finds the tunnel's address in a line. Both programs also print other addresses, such as their makers'. */
  address: RegExp;
  /** Lines that say why no address will come, each with what to do about it. */
  problems: [line: RegExp, advice: (match: RegExpExecArray) => string][];
  /** Where to get it. */
  source: string;
  /** What people should know of its address. */
  caution: string;
}

export const TUNNEL_PROGRAMS = {
  tailscale: {
    command: "tailscale",
    args({ hostname, port }) {
      if (["127.0.0.1", "localhost", "0.0.0.0", "[::]"].includes(hostname)) return ["serve", port || "80"];
      throw new TunnelError(`"tailscale serve" reaches only 127.0.0.1, and not ${hostname}; leave out --host`);
    },
    address: /https:\/\/[a-z\d.-]+\.ts\.net(?::\d+)?(?=\/|\s|$)/i,
    problems: [
      [
        /logged out|not logged in|NeedsLogin|is stopped/i,
        () => 'Tailscale is logged out or stopped; run "tailscale up"',
      ],
      [/failed to connect to local tailscale/i, () => "Tailscale is not running; start it"],
      [/access denied/i, () => 'Tailscale does not let this user serve; run "sudo tailscale set --operator=$USER"'],
      // It prints this and then waits.
      [/https:\/\/login\.tailscale\.com\/f\/\S+/, ([url]) => `your tailnet has not enabled Serve; enable it at ${url}`],
    ],
    source: "https://tailscale.com/download",
    caution: "Only devices in your tailnet can reach it.",
  },
  cloudflare: {
    command: "cloudflared",
    args: ({ origin }) => ["tunnel", "--url", origin],
    address: /https:\/\/(?!api\.)[a-z\d-]+\.trycloudflare\.com(?=\/|\s|$)/i,
    problems: [],
    source: "https://github.com/cloudflare/cloudflared/releases",
    caution:
      "A Cloudflare quick tunnel is public: anyone can reach the sign-in page, and Cloudflare sees all traffic. " +
      "Its address changes at each start, and phones must then sign in again.",
  },
} satisfies Record<string, TunnelProgram>;

export type TunnelName = keyof typeof TUNNEL_PROGRAMS;

/** A tunnel gave no address. Its message is one line that says why. */
export class TunnelError extends Error {}
