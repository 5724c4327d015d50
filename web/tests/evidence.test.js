// Each kind of link from a finding opens its thing marked and in view. tests/cli/evidence.rs has each kind of finding.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { FORMS, RANKLENS, launch, visit } from "./browser.js";
import { trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const RANKS = 64;

/** The last rank always works longer, all do in every tenth step, and rank 7 stalls once. */
function planted() {
  const ranks = Array.from({ length: RANKS }, (_, rank) => rank);
  const lines = ["0 P 0 Process", "2 S P Call", ...ranks.map((rank) => `6 0 r${rank} P 0 rank-${rank}`)];
  const call = (rank, name, start, end) => lines.push(`12 ${start} S r${rank} ${name}`, `13 ${end} S r${rank}`);
  let clock = 0;
  for (let step = 1; step <= 60; step++) {
    const work = ranks.map((rank) => 10 + (rank === RANKS - 1 ? 10 : 0) + (rank === 7 && step === 33 ? 300 : 0));
    const saving = step % 10 === 0 ? 30 : 0;
    const end = clock + saving + Math.max(...work) + 1;
    for (const rank of ranks) {
      if (saving) call(rank, "save", clock, clock + saving);
      call(rank, "solve", clock + saving, clock + saving + work[rank]);
      call(rank, "MPI_Allreduce", clock + saving + work[rank], end);
    }
    clock = end;
  }
  return trace(lines);
}

const isInView = (element) => {
  const [own, list] = [element, element.closest(".scroll")].map((each) => each.getBoundingClientRect());
  return own.top >= Math.max(0, list.top) && own.bottom <= Math.min(globalThis.innerHeight, list.bottom) + 1;
};

for (const [form, open] of Object.entries(FORMS)) {
  test(`findings and rows of waits open their evidence, ${form}`, async () => {
    const run = planted();
    const { findings } = JSON.parse(execFileSync(RANKLENS, ["summary", "--json", run]));
    await visit(browser, await open([run]), async (page) => {
      const follow = async (words) => {
        const { text } = findings.find((finding) => finding.text.includes(words));
        await page.tab("Overview");
        await page.locator(".findings li", { hasText: words }).getByRole("link").click();
        await page.settled();
        assert.equal(await page.locator(".citation > p").textContent(), text);
      };
      await follow("Rank 7 lost");
      await page.shows(/A\d+ on rank 7.*300 s/, ".citation table");
      await page.shows(/solve on rank-7/, "h2");

      await follow("Every 10th step");
      await page.shows(/in all 180 s.*step 10.*30\.0 s/, ".citation table");
      await page.shows(/^10/, "section:has(h2:text-is('Slow steps')) tr.chosen");
      await page.locator(".citation").getByRole("link", { name: "step 10" }).click();
      await page.settled();
      await page.shows(/selected 51\.0 s/);

      await follow("Rank 63 worked");
      const marked = page.locator("section:has(h2:text-is('Causes')) tr.chosen").first();
      assert.match(await marked.textContent(), /^rank-63solve/);
      assert.ok(await marked.evaluate(isInView));
      await marked.getByRole("link").click();
      await page.settled();
      const [container, start, end] = page.state().call.split(",").map(Number);
      assert.deepEqual([container, end - start], [RANKS, 20]);

      await page.tab("Waits");
      await page.locator("section:has(h2:text-is('Waiting')) tbody a").first().click();
      await page.settled();
      const [, from, to] = page.state().call.split(",").map(Number);
      assert.equal(to - from, 301);
    });
  });
}

test("the steps' axis has the unit of the longest step", async () => {
  const lines = ["0 P 0 Process", "2 S P Call", "6 0 r0 P 0 rank-0", "6 0 r1 P 0 rank-1"];
  let microseconds = 0;
  for (let step = 1; step <= 200; step++) {
    microseconds += step === 33 ? 40_000 : 900;
    for (const rank of ["r0", "r1"]) {
      lines.push(`12 ${(microseconds - 10) / 1e6} S ${rank} MPI_Allreduce`, `13 ${microseconds / 1e6} S ${rank}`);
    }
  }
  await visit(browser, await FORMS.served([trace(lines)]), async (page) => {
    await page.tab("Steps");
    const [bars] = await page.traces();
    assert.equal(Math.round(Math.max(...bars.y)), 40);
    await page.shows(/time \(ms\)/, ".js-plotly-plot");
  });
});
