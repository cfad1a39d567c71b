// Chromium on a slow network, used by a person who clicks twice: node double-clicks.js CHROMIUM

import { setTimeout as pause } from "node:timers/promises";

import { launch } from "./launching.js";
import { obey } from "./lines.js";

const LATENCY_MS = 150;
const BETWEEN_CLICKS_MS = 90;

const browser = await launch(process.argv[2]);
let page, posts;

const seen = async () => ({ text: await page.locator("body").innerText(), posts });

try {
  await obey({
    // A new profile, with no cookies.
    async open({ javaScriptEnabled }) {
      await page?.close();
      page = await browser.newPage({ javaScriptEnabled });
      page.setDefaultTimeout(15_000);
      page.on("request", (request) => (posts += request.method() === "POST"));
      const network = await page.context().newCDPSession(page);
      await network.send("Network.enable");
      const unlimited = { offline: false, downloadThroughput: -1, uploadThroughput: -1 };
      await network.send("Network.emulateNetworkConditions", { ...unlimited, latency: LATENCY_MS });
      return {};
    },
    async go({ url, key, unfold }) {
      await page.goto(url);
      if (key) await page.getByLabel("personal key").fill(key);
      if (unfold) await page.getByLabel(unfold).press("Enter");
      return seen();
    },
    async twice({ button }) {
      const { x, y } = await page.getByRole("button", { name: button }).boundingBox();
      const input = await page.context().newCDPSession(page);
      // Playwright's own mouse would wait for the navigation that the first click begins.
      const click = (clickCount) => {
        for (const type of ["mousePressed", "mouseReleased"]) {
          const event = { type, x: x + 5, y: y + 5, button: "left", clickCount };
          input.send("Input.dispatchMouseEvent", event).catch(() => {});
        }
      };
      posts = 0;
      const loaded = page.waitForEvent("load");
      click(1);
      await pause(BETWEEN_CLICKS_MS);
      click(2);
      await loaded;
      return seen();
    },
  });
} finally {
  await browser.close();
}
