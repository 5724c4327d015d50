import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { FORMS, PROJECT, RANKLENS, launch, scratch, visit } from "./browser.js";
import { STENCIL, trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

function converted(name, ...flags) {
  const path = join(scratch, name);
  execFileSync(RANKLENS, ["convert", ...flags, "-o", path, "--force"], { cwd: PROJECT, stdio: "pipe" });
  return path;
}

/** Keeps what is written on canvases, which the page's text does not show. */
function noteDrawnText() {
  const { prototype } = globalThis.CanvasRenderingContext2D;
  const fillText = prototype.fillText;
  globalThis.drawn = [];
  prototype.fillText = function (text, ...place) {
    globalThis.drawn.push(text);
    fillText.call(this, text, ...place);
  };
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`each run is shown in its own unit, and their comparison in a common one, ${form}`, async () => {
    const seconds = trace(["0 P 0 Process", "2 S P Call", "6 0 a P 0 alpha", "12 0 S a work", "13 4631 S a"]);
    const milliseconds = converted("ms", seconds, "--to=parquet", "--time-unit=ms");
    await visit(browser, await open([milliseconds, seconds]), async (page) => {
      await page.shows(/4\.63 s\s*long/);
      await page.tab("Compare");
      await page.shows(/4\.63 s → 4631 s/);
      await page.tab("Overview");
      await page.getByLabel("Run", { exact: true }).selectOption("1");
      await page.settled();
      await page.shows(/4631 s\s*long/);
    });
  });

  test(`no page shows logical time as real time, ${form}`, async () => {
    const graph = converted("run.graphml", "examples/runs/amg/run-1", "--to=graphml");
    for (const run of [[graph], [STENCIL, "--time-unit=logical"]]) {
      await visit(browser, await open(run), async (page) => {
        await page.shows(/ticks\s*long/);
        await page.evaluate(noteDrawnText);
        for (const tab of await page.locator("nav a").allTextContents()) {
          await page.tab(tab);
          assert.doesNotMatch(await page.locator("main").innerText(), /\d [mµn]?s\b|\([mµn]?s\)/, tab);
        }
        const drawn = (await page.evaluate(() => globalThis.drawn)).join("\n");
        assert.match(drawn, /\d ticks/);
        assert.doesNotMatch(drawn, /\d [mµn]?s\b/);
      });
    }
  });
}
