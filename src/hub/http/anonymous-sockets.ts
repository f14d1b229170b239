/** A socket that has not been admitted yet. */
interface Anonymous {
  readonly address: string;
  /** Ends it at once. */
  evict(): void;
}

/**
 * The sockets that have yet to show a credential. When they are too many, the oldest of the address that has most
 * makes room. Refusing the newest would let a stranger keep everyone out, whereas a user's socket is admitted long
 * before it is the oldest.
 */
export class AnonymousSockets {
  private readonly byAddress = new Map<string, Set<Anonymous>>();
  private count = 0;

  constructor(private readonly limit: number) {}

  add(socket: Anonymous): void {
    if (this.count >= this.limit) this.makeRoom();
    this.byAddress.set(socket.address, (this.byAddress.get(socket.address) ?? new Set()).add(socket));
    this.count++;
  }

  delete(socket: Anonymous): void {
    const group = this.byAddress.get(socket.address);
    if (group?.delete(socket)) this.count--;
    if (group?.size === 0) this.byAddress.delete(socket.address);
  }

  private makeRoom(): void {
    const groups = [...this.byAddress.values()];
    const [oldest] = groups.reduce((most, group) => (group.size > most.size ? group : most), new Set());
    if (!oldest) return;
    this.delete(oldest);
    oldest.evict();
  }
}
