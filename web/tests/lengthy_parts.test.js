import assert from "node:assert/strict";
import { after, test } from "node:test";
import { FORMS, launch, visit } from "./browser.js";
import { STENCIL } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

for (const [form, open] of Object.entries(FORMS)) {
  test(`every page names its window and its ranks, ${form}`, async () => {
    const part = ["--rank", "2-4", "--start", "0.013", "--end", "0.017"];
    await visit(browser, await open([STENCIL, STENCIL, ...part]), async (page) => {
      await page.shows(/Rank 2 lost 1\.54 ms in computing, and ranks 3-4 waited/);
      const tabs = await page.locator("nav a").allTextContents();
      assert.ok(tabs.includes("Waits") && tabs.includes("Timeline"));
      for (const tab of tabs) {
        await page.tab(tab);
        await page.shows(/This is only about ranks 2-4 from time 0\.013 to 0\.017/, "body");
        assert.equal(await page.locator("main .error:not([hidden])").count(), 0, tab);
      }
    });
  });
}
