/** A ping follows this many bytes. */
const PING_BYTES = 32 * 1024;

/** More than this on its way to a client is a backlog: 2.5 s of a link that carries 100 KB/s. */
const BACKLOG_BYTES = 256 * 1024;

/**
 * How far behind a client is. The socket cannot tell, since the kernel and proxies take megabytes off its hands,
 * but the client answers each ping only once it has read all that came before.
 */
export class UnreadBytes {
  private sent = 0;
  private read = 0;
  /** What had been sent at each ping that has no answer yet. */
  private readonly pings: number[] = [];

  get isBacklog(): boolean {
    return this.sent - this.read > BACKLOG_BYTES;
  }

  /** Counts bytes that have been sent, and answers whether a ping is due. */
  add(bytes: number): boolean {
    this.sent += bytes;
    return this.sent - (this.pings.at(-1) ?? this.read) >= PING_BYTES;
  }

  pinged(): void {
    this.pings.push(this.sent);
  }

  answered(): void {
    this.read = this.pings.shift() ?? this.read;
  }
}
