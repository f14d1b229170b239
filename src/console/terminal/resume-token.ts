// Carries a viewer's control over a reload. The token is stored only while its pane is closed, so that a copy of
// the tab does not get it.

const keyOf = (agentId: string): string => `waggle.terminal.${agentId}`;

export function takeResumeToken(agentId: string): string | undefined {
  try {
    const token = sessionStorage.getItem(keyOf(agentId));
    sessionStorage.removeItem(keyOf(agentId));
    return token ?? undefined;
  } catch {
    return undefined;
  }
}

export function storeResumeToken(agentId: string, token: string | undefined): void {
  try {
    if (token) sessionStorage.setItem(keyOf(agentId), token);
  } catch {
    // Without storage, a reloaded page waits for control like any other.
  }
}
