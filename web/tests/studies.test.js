import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { FORMS, launch, scratch, visit } from "./browser.js";
import { STENCIL } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

test("a function's colour on the timeline does not follow from its name", async () => {
  const colours = [];
  for (const name of ["labourer", "mpi_worker"]) {
    const trace = join(scratch, "named.json");
    const call = (called, ts, dur) => ({ ph: "X", name: called, pid: 0, tid: 0, ts, dur });
    writeFileSync(trace, JSON.stringify([call(name, 0, 9e6), call("MPI_Barrier", 9e6, 1e6)]));
    await visit(browser, await FORMS.served([trace]), async (page) => {
      await page.shows(/MPI calls take 10% /);
      await page.tab("Timeline");
      colours.push(await page.locator(`button[title=${name}] > *`).first().getAttribute("style"));
    });
  }
  assert.match(colours[0], /background/);
  assert.equal(colours[1], colours[0]);
});

for (const [form, open] of Object.entries(FORMS)) {
  test(`several runs show their racing lines, ${form}`, async () =>
    visit(browser, await open(["examples/runs/amg"]), async (page) => {
      await page.tab("Differences");
      await page.shows(/raceMPI_Probeexchangeamg.c:29/, "table");
      await page.follow("MPI_Probe");
      await page.shows(/MPI_Probe\(MPI_ANY_SOURCE/, "pre .chosen");
      await page.shows(/took message \d+ of rank/, ".differs");
      await page.shows(/rank \d → rank \d: \d+ of 8 messages differ/, "svg title");
      assert.ok((await page.traces())[0].y.some((distance) => distance > 0));
      await page.getByLabel("Run", { exact: true }).selectOption("2");
      await page.settled();
      assert.equal(page.state().run, "2");
    }));

  test(`runs without a difference say what could not be compared, ${form}`, async () =>
    visit(browser, await open([STENCIL, STENCIL]), async (page) => {
      await page.tab("Differences");
      await page.shows(/No difference shows.*cannot tell which receives were wildcards/);
    }));

  test(`waits say what cannot be judged, ${form}`, async () => {
    const trace = join(scratch, "unjudged.json");
    const receive = (rank) => ({ ph: "X", name: "MPI_Recv", pid: rank, tid: 0, ts: 0, dur: 2e6 });
    writeFileSync(trace, JSON.stringify([receive(0), receive(1)]));
    await visit(browser, await open([trace]), async (page) => {
      await page.tab("Waits");
      await page.shows(/^Whether the ranks waited is unknown: 4.00 s in MPI_Recv cannot be judged/, "main h2");
      await page.shows(/MPI_Recv4.00 s/, "section:has(h2:text-is('Not judged')) tbody");
    });
  });

  test(`waits lead to their cause and to the critical path, ${form}`, async () =>
    visit(browser, await open([STENCIL, "tests/formats/recording-1"]), async (page) => {
      await page.follow("See the causes");
      await page.shows(/rank-5computing/, "section:has(h2:text-is('Causes')) tbody tr:first-child");
      assert.ok((await page.traces()).find(({ name }) => name === "caused").y[5] < 0);
      await page.shows(/late sender: a receive waited for its send/);
      const pixels = () => page.locator(".timeline canvas").evaluate((canvas) => canvas.toDataURL());
      await page.follow("Show it on the timeline");
      const withPath = await pixels();
      await page.getByLabel("Critical path").click();
      await page.settled();
      assert.notEqual(await pixels(), withPath);
      await page.tab("Call path");
      await page.follow("A3");
      await page.shows(/It waited .* for rank 2, which was in computing/);
      await page.tab("Compare");
      await page.shows(/^main/m, "g.appeared text");
      await page.shows(/computationvanished/, "table");
    }));
}
