// An MCP Apps host in Chromium, used as a person would: node app-browser.js CHROMIUM
// Every method answers with what is then to be seen in the view, and with what it has asked of the host.

import { host } from "./hosting.js";
import { launch } from "./launching.js";
import { obey } from "./lines.js";

const browser = await launch(process.argv[2]);
let page, hosted, view, faults;

async function seen() {
  const shown = await view.locator("body").evaluate((body) => {
    const cells = (table) => [...table.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.innerText));
    const canvas = body.querySelector(":not([hidden]) > canvas");
    return {
      text: body.innerText,
      tables: Object.fromEntries([...body.querySelectorAll("table")].map((t) => [t.ariaLabel, cells(t)])),
      chart: canvas && { label: canvas.ariaLabel, picture: canvas.toDataURL(), ...window.painted },
      foreign: body.querySelectorAll("main :is(a, img, script, iframe)").length,
      background: getComputedStyle(body).backgroundColor,
      overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    };
  });
  return { ...shown, ...hosted.asked, faults };
}

// Notes the texts of a canvas's latest painting, and where its points are.
function watchPainting() {
  const after = (method, note) => {
    const original = CanvasRenderingContext2D.prototype[method];
    CanvasRenderingContext2D.prototype[method] = function (...given) {
      note(...given);
      return original.apply(this, given);
    };
  };
  after("clearRect", () => (window.painted = { texts: [], points: [] }));
  after("fillText", (text) => window.painted?.texts.push(text));
  after("arc", (x, y) => window.painted?.points.push([Math.round(x), Math.round(y)]));
}

const thenLook = (action) => async (params) => {
  await action(params);
  if (params.until) await view.getByText(params.until).first().waitFor();
  return seen();
};

try {
  await obey({
    show: thenLook(async (what) => {
      await Promise.all([page?.close(), hosted?.close()]);
      page = await browser.newPage({ viewport: { width: 760, height: 1200 }, offline: true });
      page.setDefaultTimeout(15_000);
      await page.clock.install();
      await page.addInitScript(watchPainting);
      faults = [];
      page.on("pageerror", (error) => faults.push(String(error)));
      page.on("request", (request) => faults.push(`fetched ${request.url()}`));
      page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
      hosted = await host(page, what);
      view = page.frameLocator("iframe");
    }),
    look: thenLook(() => {}),
    click: thenLook(({ button, table }) =>
      (table ? view.getByRole("table", { name: table }) : view).getByRole("button", { name: button, exact: true }).click(),
    ),
    type: thenLook(({ label, value }) => view.getByLabel(label).fill(value)),
    point: thenLook(({ at }) => view.locator(at).hover()),
    skip: thenLook(({ seconds }) => page.clock.fastForward(seconds * 1000)),
    restyle: thenLook(({ context }) => page.evaluate((given) => window.bridge.setHostContext(given), context)),
    screenshot: thenLook(async ({ path, width }) => {
      await page.setViewportSize({ width, height: 2000 });
      // The view reports its new height, and the host then follows.
      await view.locator("body").evaluate(async (body) => {
        while (Math.abs(body.offsetHeight - innerHeight) > 1) await new Promise(requestAnimationFrame);
      });
      await page.locator("iframe").screenshot({ path, caret: "initial" });
    }),
  });
} finally {
  await Promise.all([browser.close(), hosted?.close()]);
}
