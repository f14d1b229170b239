import RuntimeWebSocket from "#web-socket";

/** The WebSocket constructor of this runtime. Use only what both have: no `Blob`s, no `dispatchEvent`. */
export const Socket: typeof WebSocket = RuntimeWebSocket;
