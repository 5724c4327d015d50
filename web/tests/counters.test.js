import assert from "node:assert/strict";
import { after, test } from "node:test";
import { FORMS, answerOf, launch, visit } from "./browser.js";
import { save } from "./inputs.js";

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

/** A table in which `slow` loses efficiency as its misses grow, and `fine` loses none. */
function tableOf(name, sizes, wobble = 0) {
  const rows = sizes.flatMap((procs, at) => [
    `slow,${procs},Runtime,${100 / procs + 5}`,
    `slow,${procs},PAPI_L3_TCM,${(1 - 105 / (100 + 5 * procs)) * 1e6 * (1 + wobble * (at % 2))}`,
    `slow,${procs},PAPI_BR_MSP,7`,
    `fine,${procs},Runtime,${64 / procs}`,
    `fine,${procs},PAPI_L3_TCM,${procs}`,
  ]);
  return save(name, ["region,procs,counter,value", ...rows].join("\n"));
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`likeness and importance are drawn as the command gives them, ${form}`, async () => {
    const sizes = [1, 2, 4, 8, 16];
    const [own, other] = [tableOf("own.csv", sizes), tableOf("other.csv", sizes, 0.2)];
    const { comparisons } = answerOf("counters", own, "--against", other);
    const { scores } = comparisons.find(({ regions }) => `${regions}` === "slow,slow");
    await visit(browser, await open([own, other]), async (page) => {
      assert.deepEqual((await page.traces(3))[0].y, [scores.L3, scores.BRANCH]);
      const lines = async () => (await page.traces(2)).map(({ name }) => name);
      assert.deepEqual(await lines(), ["efficiency loss", "PAPI_L3_TCM"]);
      await page.getByLabel("region").selectOption({ label: "fine" });
      await page.settled();
      assert.deepEqual(await lines(), ["efficiency loss"]);
      await page.shows(/No counter has an importance/);
    });
  });
}

test("applications that cannot be compared say why", async () =>
  visit(browser, await FORMS.served([tableOf("own.csv", [1, 2, 4]), tableOf("other.csv", [1, 2, 8])]), async (page) => {
    await page.shows(/Not compared.*different numbers of processes.* at 1, 2, 4; .* at 1, 2, 8\); choose/);
    await page.shows(/Not to be read as a cause: with so few configurations/);
  }));
