/** The slowest link that is waited for. */
const MIN_BYTES_PER_SECOND = 4000;

/**
 * How long bytes that have been sent may take to arrive. Kernels, tunnels and proxies take megabytes at once, so a
 * sender cannot see them travel, and its peer has nothing to say until they have.
 */
export const travelMs = (bytes: number): number => (1000 * bytes) / MIN_BYTES_PER_SECOND;
