// Ports in memory, for tests of what the SDK asks of any transport.

import { vi } from "vitest";
import { bindExistingRuntimeChatReply } from "waggle-harness";

export const LEASE = {
  instanceId: "agent-1",
  leaseId: "lease-1",
  runtimeEpoch: "1",
  runtimeLeaseCredential: "credential-1",
  handlerIdentity: "handler-1",
  leaseExpiresAt: "2100-01-01T00:00:00.000Z",
};

export const PROOF = {
  clearIntentId: "clear-1",
  activeRunRegistrationId: "run-1",
  historyGeneration: "2",
  runtimeEpoch: "1",
};

export function fakeAuthority(first = LEASE) {
  let lease = first;
  const listeners = new Set();
  return {
    listeners,
    currentLease: () => lease,
    subscribeLease(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    set(next) {
      lease = next;
      for (const listener of listeners) listener(next);
    },
  };
}

/** One reply's row behind an HTTP port. `before` and `after` may hold up or fail each patch. */
export function fakeRow(initial = {}) {
  const row = {
    messageId: "m1",
    conversationId: "c1",
    type: "agent_reply",
    sender: "agent-1",
    createdAt: "2027-01-01T00:00:00Z",
    replyTo: "p1",
    body: "",
    state: "streaming",
    parts: [],
    ...initial,
  };
  const fake = { row, patches: [], before: undefined, after: undefined, http: undefined };
  fake.http = {
    getMessage: vi.fn(async () => {
      const { parts, ...fields } = row;
      return { rawText: JSON.stringify({ parts }), ...fields };
    }),
    openStream: vi.fn(async (_lease, { id }) => ({ messageId: id })),
    sendMessage: vi.fn(async (_lease, { id }) => ({ messageId: id, outcome: "created" })),
    patchMessage: vi.fn(async (_lease, patch) => {
      fake.patches.push(patch);
      await fake.before?.(patch);
      row.body = (patch.body ?? row.body) + (patch.bodyAppend ?? "");
      row.parts = patch.parts ?? row.parts;
      if (patch.state) Object.assign(row, { state: patch.state, stopReason: patch.stopReason });
      await fake.after?.(patch);
    }),
  };
  return fake;
}

export const fakeBinding = (more = {}) => ({
  conversationId: "c1",
  messageId: "m1",
  taskRequestMessageId: "p1",
  assertAttempt() {},
  mutationKey: (sequence) => `key-${sequence}`,
  ...more,
});

export const bindFake = ({ http }, { authority = fakeAuthority(), binding = {}, now = undefined } = {}) =>
  bindExistingRuntimeChatReply({ authority, http, now, binding: fakeBinding(binding) });
