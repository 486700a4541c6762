// Drives a headless browser for tests/browser.py. Each line of input is a call on a Playwright
// page, as JSON. Each line of output is its result once the page has settled, with any errors and
// requests since the last.
import { createInterface } from "node:readline";
import playwright from "playwright-core";

// Neither browser can reach the network. Playwright's own `firefox` needs a patched build, whereas
// any Firefox speaks WebDriver BiDi.
const LAUNCHERS = {
  chromium: (executablePath) =>
    playwright.chromium.launch({
      executablePath,
      args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"],
    }),
  "firefox-esr": (executablePath) =>
    playwright._bidiFirefox.launch({
      executablePath,
      firefoxUserPrefs: { "network.dns.disabled": true },
    }),
};

const [name, path] = process.argv.slice(2);
const browser = await LAUNCHERS[name](path);
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(30_000);

const problems = [];
page.on("pageerror", (error) => problems.push(String(error)));
page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on("console", (message) => {
  if (["error", "warning"].includes(message.type())) problems.push(message.text());
});
page.on("request", (request) => {
  const isOwn = request.isNavigationRequest() && request.url().startsWith("file:");
  if (!isOwn && !request.url().startsWith("data:")) problems.push(`request: ${request.url()}`);
});

function isSettled() {
  const { body } = document;
  const isDrawn = body?.ariaBusy === "false" && body.dataset.shows === location.hash;
  return isDrawn || !location.pathname.endsWith(".html");
}

async function perform({ method, parameters }) {
  const path = method.split(".");
  const owner = path.length > 1 ? page[path[0]] : page;
  const result = await owner[path.at(-1)](...parameters);
  if (!problems.length) await page.waitForFunction(isSettled, null, { polling: 5 });
  return method === "evaluate" ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await perform(JSON.parse(line)).catch(
    (error) => void problems.push(error.message),
  );
  console.log(JSON.stringify({ result: result ?? null, problems: problems.splice(0) }));
}
await browser.close();
