// Serves web-page.js on a loopback port, and opens it in Chromium: node web-client.js CHROMIUM

import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

import { launch } from "./launching.js";
import { obey } from "./lines.js";

const entryPoints = [fileURLToPath(new URL("web-page.js", import.meta.url))];
const [script] = (await build({ entryPoints, bundle: true, write: false })).outputFiles;
const site = createServer((request, response) => {
  const isScript = request.url === "/page.js";
  response.setHeader("content-type", isScript ? "text/javascript; charset=utf-8" : "text/html");
  response.end(isScript ? script.text : '<script src="/page.js"></script>');
}).listen(0, "127.0.0.1");
await once(site, "listening");

const browser = await launch(process.argv[2]);
let page;

try {
  await obey({
    // A new profile, on the page under this host name. Answers with the page's origin.
    async open({ host }) {
      await page?.close();
      page = await browser.newPage();
      page.setDefaultTimeout(15_000);
      await page.goto(`http://${host}:${site.address().port}/`);
      return new URL(page.url()).origin;
    },
    use: (params) => page.evaluate((given) => window.useGateway(given), params),
    async signIn({ url, key }) {
      await page.goto(url);
      await page.locator("input[name=key]").fill(key);
      await page.keyboard.press("Enter");
      await page.waitForURL("**/callback?*");
    },
    // Answers with the status, or with null if the browser keeps the response from the page.
    fetch: ({ url, ...init }) =>
      page.evaluate(([to, given]) => fetch(to, given).then((response) => response.status, () => null), [url, init]),
  });
} finally {
  await browser.close();
  site.close();
}
