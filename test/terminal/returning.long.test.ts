import { expect, test, vi } from "vitest";
import { testHub } from "../support/hub.js";
import { appViewer, breakableLink, rawViewer, sharingAgent, until } from "../support/terminal.js";

/** Ana controls a terminal through a link that can be taken down, and Ben waits for control. */
async function anaAndBen(hubOptions) {
  const hub = await testHub(hubOptions);
  const { agentId, heard } = await sharingAgent(hub, { shell: false });
  const link = await breakableLink(hub);
  const [anaToken, benToken] = await Promise.all(
    ["ana", "ben"].map((name) => hub.userToken(name, [agentId], { scopes: ["terminal:control"] })),
  );
  const onKeysLost = vi.fn();
  const { session: ana } = await appViewer(link, agentId, { token: anaToken, onKeysLost });
  const { session: ben } = await appViewer(hub, agentId, { token: benToken, takeOver: false });
  const reload = async () =>
    (await appViewer(hub, agentId, { token: anaToken, takeOver: false, resumeToken: ana.state.resumeToken })).session;
  return { hub, heard, link, ana, ben, onKeysLost, reload };
}

test.each([
  ["took over", (ben) => ben.takeControl()],
  ["typed", (ben) => ben.write("ls")],
])("a viewer that comes back leaves control with whoever %s meanwhile, and hears of its lost keys", async (_, act) => {
  const { heard, link, ana, ben, onKeysLost } = await anaAndBen();
  link.close();
  await until(() => ben.state.controlling && ana.state.status === "reconnecting");
  ana.write("lost");
  expect(onKeysLost).toHaveBeenCalledOnce();
  act(ben);
  ben.write("\x1b");
  await until(() => heard.input.endsWith("\x1b"));
  link.mend();
  await until(() => ana.state.online);
  expect(ana.state).toMatchObject({ controller: "ben", controlling: false });
  ben.close();
  await until(() => ana.state.controlling);
  expect(heard.input).not.toContain("lost");
});

test("keys that a silent link swallows are reported, and the viewer replaces its own dead socket", async () => {
  const { heard, link, ana, ben, onKeysLost } = await anaAndBen();
  link.freeze();
  ana.write("lost");
  await until(() => onKeysLost.mock.calls.length === 1);
  link.mend();
  await until(() => ana.state.controlling);
  ana.write("kept");
  ana.releaseControl();
  await until(() => ben.state.controlling);
  await expect.poll(() => heard.input).toBe("kept");
});

test("the hub answers keys that the program does not echo", async () => {
  const hub = await testHub();
  const { agentId } = await sharingAgent(hub, { shell: false });
  const { socket, seen } = await rawViewer(hub, agentId, "control");
  const pings = () => seen.notices.filter(({ type }) => type === "ping").length;
  for (let round = 1; round <= 3; round++) {
    socket.send(Buffer.from("secret"));
    await until(() => pings() >= round);
  }
});

test("a controller that reloads gets control back from a viewer that only waited", async () => {
  const { ana, ben, reload } = await anaAndBen();
  ana.close();
  await until(() => ben.state.controlling);
  expect((await reload()).state.controlling).toBe(true);
});

test("inherited control stays with its heir after a while", async () => {
  let skipped = 0;
  const { ana, ben, reload } = await anaAndBen({ now: () => Date.now() + skipped });
  ana.close();
  await until(() => ben.state.controlling);
  const { resumeToken } = ben.state;
  skipped = 20_000;
  await until(() => ben.state.resumeToken !== resumeToken);
  expect((await reload()).state).toMatchObject({ controller: "ben", controlling: false });
});
