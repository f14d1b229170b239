export * from "../../canvas/index.js";
export {
  CANVAS_RELAY_PATH,
  type CanvasJoinOptions,
  type CanvasRefusalFrame,
  type CanvasRelayBinaryFrame,
  canvasRelayJoinFrame,
  canvasRelayLeaveFrame,
  decodeCanvasRelayBinary,
  encodeCanvasRelayBinary,
} from "../../protocol/canvas-frames.js";
export {
  type AgentCanvas,
  type AgentCanvases,
  type ConnectCanvasesOptions,
  connectCanvases,
} from "./agent-canvases.js";
export { arrangeCanvas } from "./lay-out-aside.js";
export { CanvasRelayClient, type CanvasRelayClientOptions, type CanvasRelaySocket } from "./relay-client.js";
export { canvasRelayUpgradeHeaders, canvasRelayWebSocketUrl } from "./relay-url.js";
