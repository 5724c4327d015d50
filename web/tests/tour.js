// Opens every page once, and steers the timeline. This is the part of the tests that scripts/test runs in Firefox.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { FORMS, answerOf, launch, visit } from "./browser.js";

const browser = await launch();
after(() => browser.close());

const RUNS = [1, 2].map((run) => `examples/runs/amg/run-${run}`);

/** What each page must have drawn. */
const PICTURES = {
  Overview: ".findings li",
  Steps: "section",
  Anomalies: "g.slice",
  Ranks: ".violinlayer path",
  "Call graph": ".node, .gl-container canvas",
  "Call path": ".node",
  Waits: ".barlayer path",
  Timeline: ".timeline canvas",
  Messages: ".heatmaplayer image",
  Differences: ".side",
  Compare: "svg rect",
  Counters: "g.slice",
};

async function steerTimeline(page) {
  const shown = async (act) => {
    const before = page.url();
    await act();
    await page.waitForFunction((before) => location.href !== before, before);
    await page.settled();
    const { from, to } = await page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
    return { start: Number(from), length: to - from };
  };
  const box = await page.locator(".timeline canvas").first().boundingBox();
  const [x, y] = [Math.round(box.x + box.width / 2), Math.round(box.y + 110)];
  const tips = [];
  for (const above of [21, 14, 7, 0]) {
    await page.mouse.move(x, y - above);
    tips.push(await page.locator(".tip").textContent());
  }
  assert.match(tips.join(), /rank-\d/);

  const keyed = await shown(() => page.keyboard.press("w"));
  const wheeled = await shown(() => page.mouse.wheel(0, -600));
  assert.ok(wheeled.length < keyed.length / 2);
  const dragged = await shown(async () => {
    await page.mouse.down();
    await page.mouse.move(x - 200, y, { steps: 3 });
    await page.mouse.up();
  });
  assert.ok(dragged.start > wheeled.start);
  assert.ok((await shown(() => page.keyboard.press("ArrowLeft"))).start < dragged.start);
}

async function checkDifferences(page) {
  const { sites, differing_receives: receives } = answerOf("diff", ...RUNS);
  const blamed = page.locator(".side .blamed > text:first-of-type");
  assert.deepEqual(await blamed.allTextContents(), [sites[0].call, sites[0].call]);
  const [left, right] = await blamed.evaluateAll((calls) => calls.map((call) => call.getBoundingClientRect().toJSON()));
  assert.ok(left.width > 0 && left.right < right.left, "the two calls stand side by side");

  const arrows = await page.locator(".channel > title").allTextContents();
  const differing = arrows.reduce((sum, title) => sum + Number(title.match(/: (\d+) of/)[1]), 0);
  assert.ok(receives > 0);
  assert.equal(differing, receives);
  const isDrawn = await page
    .locator(".channel .head")
    .evaluateAll((heads) => heads.map((head) => head.getBoundingClientRect().width > 0));
  assert.deepEqual(isDrawn, Array(arrows.length).fill(true));
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`every page opens, and the timeline follows pointer, wheel and keys, ${form}`, async () =>
    visit(browser, await open([...RUNS, "examples/counters.csv"]), async (page) => {
      assert.deepEqual(await page.locator("nav a").allTextContents(), Object.keys(PICTURES));
      for (const [tab, picture] of Object.entries(PICTURES)) {
        await page.tab(tab);
        assert.equal((await page.locator("main .error").allTextContents()).join(""), "", tab);
        assert.ok((await page.locator("main").locator(picture).count()) > 0, tab);
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), tab);
        if (tab === "Timeline") await steerTimeline(page);
        if (tab === "Differences") await checkDifferences(page);
      }
    }));
}
