// Opens the page in a real Chromium, served or from a report, and fails on any error or outside request.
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

export function launch(...flags) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader", ...flags] });
}

export async function serve(runs) {
  const server = spawn(RANKLENS, ["view", "--no-open", ...runs], { cwd: PROJECT, stdio: ["ignore", "pipe", "ignore"] });
  const failed = once(server, "exit").then(([status]) => [`ranklens ended with ${status}`]);
  const [address] = await Promise.race([once(createInterface(server.stdout), "line"), failed]);
  return { address, stop: () => server.kill() };
}

export function report(runs) {
  const path = join(scratch, "report.html");
  execFileSync(RANKLENS, ["report", ...runs, "-o", path, "--force"], { cwd: PROJECT, stdio: "pipe" });
  return { address: pathToFileURL(path).href, path, stop() {} };
}

export const FORMS = { served: serve, "from a file": report };

/** Runs `use` with a page that has a few helpers added. */
export async function visit(browser, { address, stop }, use, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 860 }, ...options });
  const faults = [];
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
