// An MCP Apps host: node app-host.js URL TOOL CHROMIUM SCREENSHOT [OTHER_TOOL...]
// It calls the tool, shows the view of server-basic-vanillajs, presses its button, has the view call the other
// tools, and prints what happened.

import { host } from "./hosting.js";
import { launch } from "./launching.js";

const [url, tool, executablePath, screenshot, ...otherTools] = process.argv.slice(2);

const browser = await launch(executablePath);
try {
  const page = await browser.newPage({ offline: true });
  const { uri, result, asked, close } = await host(page, { url, tool });

  const frame = page.frameLocator("iframe");
  const textOtherThan = (hasNotText) => frame.locator("#server-time", { hasNotText }).innerText();
  const shownFirst = await textOtherThan("Loading");
  await frame.locator("#get-time-btn").click();
  const shownAfterClick = await textOtherThan(shownFirst);
  for (const name of otherTools) {
    await frame.locator("body").evaluate(async (_, name) => {
      const answered = new Promise((resolve) => addEventListener("message", ({ data }) => data.id === name && resolve()));
      parent.postMessage({ jsonrpc: "2.0", id: name, method: "tools/call", params: { name, arguments: {} } }, "*");
      await answered;
    }, name);
  }
  await page.screenshot({ path: screenshot });
  console.log(JSON.stringify({ uri, result, shownFirst, viewCalls: asked.calls, shownAfterClick }));
  await close();
} finally {
  await browser.close();
}
