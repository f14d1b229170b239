import { expect, test } from "vitest";
import { newPage, PHONE } from "../support/browser.js";
import { button, shows, stage } from "./stage.js";

const IPHONE =
  "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Mobile/15E148 Safari/604.1";

test("a console signs in one more device with a QR code, lists it, and revokes it", async () => {
  const { hub, open } = await stage({ hubOptions: { publicUrl: "https://hub.example.com" } });
  const laptop = await open();
  await button(laptop, "Devices").click();
  await button(laptop, "Sign in another device").click();
  const code = laptop.getByRole("img", { name: "QR code" });
  await code.waitFor();
  const link = new URL(await laptop.getByRole("dialog").locator("code").textContent());
  expect(link.origin).toBe("https://hub.example.com");

  const phone = await newPage({ ...PHONE, userAgent: IPHONE });
  await phone.goto(hub.url + link.hash);
  const row = laptop.getByRole("listitem").filter({ hasText: "Safari on iOS" });
  await row.waitFor();
  await code.waitFor({ state: "detached" });

  await button(row, "Revoke").click();
  await shows(phone, "This browser's sign-in has ended.");
  expect((await hub.api("GET", "/devices")).devices).toMatchObject([
    { userAgent: expect.not.stringContaining("iPhone") },
  ]);
});
