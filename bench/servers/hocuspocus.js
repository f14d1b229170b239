// Hocuspocus with its defaults: in memory, with no storage and no auth.

import { Server } from "@hocuspocus/server";

const [port] = process.argv.slice(2);
await new Server({ port: Number(port), address: "127.0.0.1", quiet: true, stopOnSignals: false }).listen();
