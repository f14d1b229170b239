// The program that a coding agent starts as its canvas MCP server. It joins its pipes to the server in `waggle run`.

import { connect } from "node:net";

const socket = connect(process.env.CANVAS_SOCKET ?? "");
socket.write(process.env.CANVAS_PASS ?? "");
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("error", ({ message }) => process.stderr.write(`cannot reach the canvas: ${message}\n`));
socket.on("close", (hadError) => process.stdout.write("", () => process.exit(hadError ? 1 : 0)));
