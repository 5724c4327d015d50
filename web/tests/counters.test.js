import assert from "node:assert/strict";
import { after, test } from "node:test";
import { FORMS, launch, visit } from "./browser.js";

const browser = await launch();
after(() => browser.close());

for (const [form, open] of Object.entries(FORMS)) {
  test(`counters show what limits each region, ${form}`, async () =>
    visit(browser, await open(["examples/counters.csv", "examples/counters.csv"]), async (page) => {
      assert.deepEqual(await page.locator("nav a").allTextContents(), ["Counters"]);
      await page.shows(/sweep loses .* The loss follows L3/);
      await page.shows(/PAPI_L3_TCM/, "g.slice text");
      assert.ok(Math.max(...(await page.traces(1))[0].z[0]) > 0.5);
      assert.equal((await page.traces(2))[1].name, "PAPI_L3_TCM");
      await page.shows(/sweep against sweep/, "h2");
      assert.ok((await page.traces(3))[0].text.includes("L3"));
      await page.getByLabel("region").selectOption({ label: "setup" });
      await page.settled();
      await page.shows(/no loss to explain/);
    }));

  test(`perf-dump's files show each process's share, ${form}`, async () =>
    visit(browser, await open(["tests/formats/perf-dump"]), async (page) => {
      await page.shows(/share of Runtime in solve/, "h2");
      const [{ x, y }] = await page.traces(3);
      assert.deepEqual(x, [0, 1, 1, 2, 2, 2, 2]);
      assert.ok(Math.abs(y[6] - 0.4) < 1e-9);
    }));
}
