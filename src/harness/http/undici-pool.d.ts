// undici's main entry also loads its fetch, WebSocket and caches, and replaces the process's global dispatcher.
declare module "undici/lib/dispatcher/pool.js" {
  export { Pool as default } from "undici";
}
