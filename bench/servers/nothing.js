import { createServer } from "node:http";

const [port] = process.argv.slice(2);
createServer((request, response) => request.resume().on("end", () => response.writeHead(204).end())).listen(
  port,
  "127.0.0.1",
);
