// Opens the page in a real browser, served or from a report, and fails on any error or outside request.
// The browser is Chromium, or with RANKLENS_BROWSER=firefox the system's Firefox. That has WebGL only under X.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
export const RANKLENS = resolve(PROJECT, process.env.RANKLENS ?? "target/debug/ranklens");
export const scratch = mkdtempSync(join(tmpdir(), "ranklens-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const which = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

function launchChromium(flags) {
  const executablePath = process.env.CHROMIUM ?? which("chromium");
  return chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader", ...flags] });
}

/** What Firefox would fetch by itself, beyond what Playwright switches off. */
const NO_BACKGROUND_NETWORKING = {
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.safebrowsing.provider.mozilla.updateURL": "",
  "browser.topsites.contile.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "messaging-system.rsexperimentloader.enabled": false,
  "network.captive-portal-service.enabled": false,
  // No name is looked up; the tests use only 127.0.0.1.
  "network.dns.disabled": true,
  "network.http.http3.enable": false,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
};

async function launchFirefox(flags) {
  // The newest Playwright sends commands that Firefox's long-term release does not know yet.
  const { firefox } = await import("playwright-for-esr");
  return firefox.launch({
    // This channel drives an unpatched Firefox, over WebDriver BiDi.
    channel: "moz-firefox",
    executablePath: process.env.FIREFOX ?? which("firefox-esr"),
    // Without this, a released Firefox ignores the server of its settings.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    firefoxUserPrefs: {
      ...NO_BACKGROUND_NETWORKING,
      "webgl.disabled": flags.includes("--disable-webgl"),
      "browser.download.dir": scratch,
      "browser.download.folderList": 2,
      "browser.download.alwaysOpenPanel": false,
    },
  });
}

export const BROWSER = process.env.RANKLENS_BROWSER ?? "chromium";

/** The flags are Chromium's. Of them, Firefox honours `--disable-webgl`. */
export function launch(...flags) {
  const launcher = { chromium: launchChromium, firefox: launchFirefox }[BROWSER];
  assert.ok(launcher, "RANKLENS_BROWSER must be chromium or firefox");
  return launcher(flags);
}

export async function serve(runs, cwd = PROJECT) {
  const server = spawn(RANKLENS, ["view", "--no-open", ...runs], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const failed = once(server, "exit").then(([status]) => [`ranklens ended with ${status}`]);
  const [address] = await Promise.race([once(createInterface(server.stdout), "line"), failed]);
  return { address, stop: () => server.kill() };
}

export function report(runs, cwd = PROJECT) {
  const path = join(scratch, "report.html");
  execFileSync(RANKLENS, ["report", ...runs, "-o", path, "--force"], { cwd, stdio: "pipe" });
  return { address: pathToFileURL(path).href, path, stop() {} };
}

/** What a command says with `--json`, to check the page against. */
export function answerOf(...command) {
  return JSON.parse(
    execFileSync(RANKLENS, [...command, "--json"], { cwd: PROJECT, stdio: "pipe", maxBuffer: 1 << 28 }),
  );
}

export const FORMS = { served: serve, "from a file": report };

/** Runs `use` with a page that has a few helpers added. */
export async function visit(browser, { address, stop }, use, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 860 }, ...options }).catch((error) => {
    stop();
    throw error;
  });
  const faults = [];
  // A test that provokes an error takes it out of these.
  page.faults = faults;
  page.setDefaultTimeout(30_000);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  await page.route(/^(https?|wss?):/, (route) => {
    if (route.request().url().startsWith(address)) return route.continue();
    faults.push(`outside request: ${route.request().url()}`);
    return route.abort();
  });
  page.settled = async () => {
    await page.evaluate(() => new Promise((done) => setTimeout(() => requestAnimationFrame(done), 30)));
    await page.waitForFunction(
      () => document.querySelector("main[aria-busy=false]") && !document.querySelector("[aria-busy=true]"),
    );
  };
  page.follow = async (text) => {
    await page
      .getByRole("link", { name: text })
      .or(page.getByRole("button", { name: text }))
      .first()
      .click();
    await page.settled();
  };
  page.tab = async (name) => {
    await page.locator("nav").getByRole("link", { name, exact: true }).click();
    await page.settled();
  };
  page.shows = async (pattern, selector = "main") =>
    assert.match((await page.locator(selector).allTextContents()).join("\n"), pattern);
  page.traces = (chart = 0) =>
    page
      .locator(".js-plotly-plot")
      .nth(chart)
      .evaluate((element) => element.data);
  page.state = () => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
  try {
    await page.goto(address);
    await page.settled();
    await use(page);
  } finally {
    await page.close();
    stop();
    assert.deepEqual(faults, []);
  }
}
