export { loadAgentKeyPair } from "./key-file.js";
export { type AgentKeyPair, generateAgentKeyPair, signText } from "./key-pair.js";
export { signRuntimeProof } from "./proof.js";
export { signedRequest, signRequestHeaders } from "./signed-request.js";
