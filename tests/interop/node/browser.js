// Chromium, used as a person would: node browser.js CHROMIUM
// Every method answers with what is then to be seen.

import { launch } from "./launching.js";
import { obey } from "./lines.js";

const browser = await launch(process.argv[2]);
let page, violations;

async function seen() {
  await page.waitForLoadState();
  const shown = await page.evaluate(() => ({
    text: document.body.innerText,
    foreign: document.querySelectorAll("main :is(img, script, iframe)").length,
    background: getComputedStyle(document.body).backgroundColor,
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
  }));
  return { url: page.url(), violations, ...shown };
}

async function leaveBy(action) {
  await Promise.all([page.waitForEvent("load"), action()]);
  return seen();
}

try {
  await obey({
    // A new profile, with no cookies.
    async open({ url, width = 1000, colorScheme = "light" }) {
      await page?.close();
      page = await browser.newPage({ viewport: { width, height: 800 }, colorScheme });
      page.setDefaultTimeout(15_000);
      violations = [];
      page.on("console", (message) => {
        if (/Content.Security.Policy/i.test(message.text())) violations.push(message.text());
      });
      await page.goto(url);
      return seen();
    },
    async go({ url, width, colorScheme }) {
      if (width) await page.setViewportSize({ width, height: 800 });
      if (colorScheme) await page.emulateMedia({ colorScheme });
      await page.goto(url);
      return seen();
    },
    follow: ({ link }) => leaveBy(() => page.getByRole("link", { name: link, exact: true }).first().click()),
    async unfold({ label }) {
      await page.getByLabel(label).press("Enter");
      return seen();
    },
    // Answers with what is on the clipboard.
    async copy({ button }) {
      await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
      const copier = page.getByRole("button", { name: button });
      await copier.click();
      await copier.getByText("Copied").waitFor();
      return page.evaluate(() => navigator.clipboard.readText());
    },
    press: ({ button }) => leaveBy(() => page.getByRole("button", { name: button }).click()),
    // A double click on a slow network.
    async pressTwice({ button }) {
      const network = await page.context().newCDPSession(page);
      const delay = (latency) =>
        network.send("Network.emulateNetworkConditions", { offline: false, latency, downloadThroughput: -1, uploadThroughput: -1 });
      await network.send("Network.enable");
      await delay(250);
      const twice = (target) => [0, 100].forEach((wait) => setTimeout(() => target.click(), wait));
      const shown = await leaveBy(() => page.getByRole("button", { name: button, exact: true }).evaluate(twice));
      await delay(0);
      return shown;
    },
    async choose({ label, option }) {
      await page.getByRole("combobox", { name: label }).selectOption(option);
      return seen();
    },
    async tick({ label }) {
      await page.getByRole("checkbox", { name: label }).click();
      return seen();
    },
    // Without a reload.
    async waitFor({ text }) {
      await page.getByText(text).first().waitFor();
      return seen();
    },
    // Opens the page in further windows. Answers with the times at which they all ask for it again, in ms.
    async refreshesIn({ windows, count }) {
      const [context, times] = [page.context(), []];
      const isLast = (request) => request.resourceType() === "fetch" && times.push(performance.now()) === count;
      for (let n = 0; n < windows; n++) await page.evaluate(() => void window.open(location.href));
      await context.waitForEvent("request", isLast);
      await Promise.all(context.pages().map((other) => other !== page && other.close()));
      return times;
    },
    async fill({ label, value }) {
      await page.getByLabel(label).fill(value);
      return seen();
    },
    async enter({ label, value }) {
      await page.getByLabel(label).fill(value);
      return leaveBy(() => page.keyboard.press("Enter"));
    },
    async screenshot({ path, fullPage = true }) {
      // To hide the caret, Playwright would add a style that the page's policy forbids.
      await page.screenshot({ path, fullPage, caret: "initial" });
      return seen();
    },
  });
} finally {
  await browser.close();
}
