// `waggle-harness/acp`: coding agents that speak the Agent Client Protocol.

export { type AcpAgent, type AcpAgentOptions, startAcpAgent } from "./acp-agent.js";
