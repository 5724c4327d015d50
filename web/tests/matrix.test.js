import assert from "node:assert/strict";
import { after, test } from "node:test";
import { FORMS, answerOf, launch, visit } from "./browser.js";
import { trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const RANKS = 300;

/** A ring in which rank 200 sends twice, and the three ranks of one row together more often. One rank is silent. */
function ring() {
  const ranks = Array.from({ length: RANKS }, (_, rank) => rank);
  const messages = [...ranks, 200, 200, 30, 31].map((from) => [from, (from + 1) % RANKS]);
  return trace([
    "0 P 0 Process",
    "4 L 0 P P Message",
    ...[...ranks, RANKS].map((rank) => `6 0 c${rank} P 0 rank-${rank}`),
    ...messages.map(([from], key) => `15 1 L 0 sent c${from} ${key} 100`),
    ...messages.map(([, to], key) => `16 2 L 0 sent c${to} ${key}`),
  ]);
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`the busiest pairs of many ranks are the command's, and can be marked, ${form}`, async () => {
    const path = ring();
    const { messages } = answerOf("summary", path);
    await visit(browser, await open([path]), async (page) => {
      await page.tab("Messages");
      const rows = await page
        .locator("tbody tr")
        .evaluateAll((rows) => rows.map((row) => [...row.cells].slice(0, 3).map((cell) => cell.textContent)));
      const expected = messages.slice(0, rows.length).map(({ from, to, count }) => [from, to, `${count}`]);
      assert.deepEqual(rows, expected);
      assert.deepEqual(rows[0], ["rank-200", "rank-201", "3"]);
      await page.shows(/joins 3 ranks.*Left out: 1 rank without messages.*The first 100 of 300 pairs/s);
      const drawn = (await page.traces())[0].z.flat().reduce((sum, cell) => sum + cell);
      assert.equal(drawn, RANKS + 4);

      const list = page.locator("main .scroll");
      await list.evaluate((element) => element.scrollTo(0, 1200));
      const link = list.locator("tbody tr").nth(48).locator("a").first();
      await link.evaluate((element) => element.focus({ preventScroll: true }));
      await page.keyboard.press("Enter");
      await page.settled();
      assert.ok(await link.evaluate((element) => element === document.activeElement));
      assert.equal(await list.evaluate((element) => element.scrollTop), 1200);
      await page.shows(new RegExp(`^${rows[48][0]}`), ".chosen");

      // This pair is in no list. Containers count from the root.
      await page.evaluate(() => (location.hash = "page=matrix&sender=300&receiver=1"));
      await page.settled();
      await page.shows(/^rank-299 → rank-0$/m, "h2");
      await page.shows(/^1of 304 messages100 B/, ".figures");
      const { x0, y0 } = await page.locator(".js-plotly-plot").evaluate((chart) => chart.layout.shapes[0]);
      assert.match((await page.traces())[0].text[y0 + 0.5][x0 + 0.5], /^rank-299 → rank-0<br>1 message/);
    });
  });
}
