// The page where it is not by itself: behind a running job, and inside a notebook.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { PROJECT, launch, scratch, serve, visit } from "./browser.js";
import { STENCIL, trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

test("the page follows a growing trace, pauses, and says when it has ended", async () => {
  const path = trace(["0 P 0 Process", "2 S P Call", "6 0 a P 0 rank-0", "12 0 S a main"]);
  const steps = (from, name) =>
    Array.from({ length: 50 }, (_, at) => `12 ${from + at} S a ${name}\n13 ${from + at + 0.5} S a\n`).join("");
  await visit(browser, await serve(["--follow", path]), async (page) => {
    const appears = (text) => page.locator("main").getByText(text, { exact: true }).first().waitFor();
    await page.shows(/Running/, "[role=status]");
    appendFileSync(path, steps(0, "early"));
    await appears("early");
    await page.tab("Timeline");
    await page.tab("Overview");
    await page.follow("Pause");
    appendFileSync(path, `${steps(50, "late")}7 100 P a\n`);
    await page.waitForTimeout(3000);
    assert.doesNotMatch(await page.locator("main").textContent(), /\blate\b/);
    await page.follow("Follow");
    await appears("late");
    await page.getByRole("status").getByText("Ended").waitFor();
  });
});

test("a result of the Python package is a working page inside a notebook's", async () => {
  const code = `import ranklens; print(ranklens.open("${STENCIL}").waits()._repr_html_())`;
  const cell = execFileSync(join(PROJECT, ".venv/bin/python"), ["-c", code], { cwd: PROJECT, maxBuffer: 1 << 28 });
  const path = join(scratch, "notebook.html");
  writeFileSync(path, `<!doctype html><meta charset="utf-8"><main aria-busy="false">${cell}</main>`);
  await visit(browser, { address: pathToFileURL(path).href, stop() {} }, async (page) => {
    const inner = page.frameLocator("iframe");
    await inner.locator("nav [aria-current=page]", { hasText: "Waits" }).waitFor();
    await inner.locator("nav").getByRole("link", { name: "Anomalies" }).click();
    await inner.locator("g.slice").first().waitFor();
    await inner.locator("nav").getByRole("link", { name: "Timeline" }).click();
    await inner.locator("canvas").first().hover();
    await page.mouse.wheel(0, -500);
    await page.frames()[1].waitForURL(/from=/);
    assert.equal(page.url(), pathToFileURL(path).href);
  });
});
