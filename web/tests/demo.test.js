// The pages of functions, steps, hangs, scaling and searches, on the demo's recordings and against the commands.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { RANKLENS, answerOf, launch, report, scratch, serve, visit } from "./browser.js";

const browser = await launch();
after(() => browser.close());

const DEMO = join(scratch, "demo");
execFileSync(RANKLENS, ["demo", "-o", DEMO]);
const TOUR = { address: pathToFileURL(join(DEMO, "report.html")).href, stop() {} };

const card = (title) => `section:has(h2:has-text("${title}"))`;
const rowsOf = (page, selector) =>
  page
    .locator(`${selector} tbody tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function open(page, change) {
  const { stop } = page.state();
  await page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams({ ...(stop && { stop }), ...change })}`);
  await page.settled();
}

/** A time as the page writes it, in seconds. */
function seconds(text) {
  const [number = 0, unit = "s"] = text.match(/([\d.]+) (s|ms|µs|ns)$/)?.slice(1) ?? [];
  return number * { s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 }[unit];
}

function assertShows(text, time, slack = 0) {
  assert.ok(Math.abs(seconds(text) - time) <= 0.01 * time + slack, `${text} for ${time}`);
}

/** The page cuts the samples at the ends of a window, and the command keeps them whole. */
const ONE_SAMPLE = 0.003;

async function assertListed(page, run, ...part) {
  const { functions } = answerOf("summary", run, ...part);
  const rows = await rowsOf(page, "section:has([aria-pressed])");
  assert.deepEqual(rows.map(([name]) => name).sort(), functions.map(({ name }) => name).sort());
  for (const [name, , ...times] of rows) {
    const { own, self, total } = functions.find((each) => each.name === name);
    [own, self, total].forEach((time, at) => assertShows(times[at], time, part.length > 0 ? ONE_SAMPLE : 0));
  }
  return functions;
}

async function checkFunctions(page) {
  const run = join(DEMO, "particles");
  await page.tab("Overview");
  await page.follow("See its lines");
  const hottest = (await assertListed(page, run)).find(({ name }) => name === "count_collisions");
  const [[own, , , line, text]] = (await rowsOf(page, ".annotated")).filter((row) => row[3] === `${hottest.line}`);
  assertShows(own, hottest.lines[0].time);
  assert.equal(text, readFileSync(join(DEMO, "particles.c"), "utf8").split("\n")[line - 1]);
  const spread = await rowsOf(page, ".spread");
  [hottest.ranks.least, hottest.ranks.most].forEach((time, rank) => assertShows(spread[rank][1], time));
  assert.deepEqual(
    spread.map(([, time]) => time.startsWith("~")),
    [true, false],
  );

  await page.follow("Bottom up");
  assert.deepEqual(
    (await rowsOf(page, ".tree")).slice(0, 2).map(([name]) => name),
    ["count_collisions", "main"],
  );
  await page.follow("Top down");
  assert.deepEqual(
    (await rowsOf(page, ".tree")).slice(0, 2).map(([name]) => name),
    ["main", "count_collisions"],
  );
  await page.locator(".tree .handle").first().click();
  assert.doesNotMatch((await rowsOf(page, ".tree")).join(), /count_collisions/);
  await page.locator(".flame", { hasText: "MPI_Allreduce" }).first().click();
  await page.settled();
  await page.shows(/all that MPI does/, card("The lines of MPI_Allreduce"));

  await open(page, { page: "functions", during: "0.2,0.5", rank: 1 });
  await assertListed(page, run, "--start=0.2", "--end=0.5", "--rank=1");
  await page.follow("Show it on the timeline");
  await page.shows(/count_collisions/, ".legend");
  await page.follow("See its functions");
  assert.equal(page.state().during, "0.2,0.5");
}

async function checkStall(page) {
  const run = join(DEMO, "waves");
  const { steps } = answerOf("summary", run);
  await page.tab("Overview");
  await page.follow("See the steps");
  const [bars, map] = await page.traces();
  assert.equal(bars.y.length, steps.count);
  for (const step of [20, 40, 60, 80, 100]) {
    assert.notEqual(bars.marker.color[step - 1], bars.marker.color[bars.y.indexOf(Math.min(...bars.y))]);
    assert.ok(map.z[0][step - 1] === map.zmax && map.z[1][step - 1] < map.zmax, `step ${step}`);
  }
  await page.shows(new RegExp(`^${steps.slow[0].step}`), `${card("Slow steps")} tr.chosen`);

  const stall = answerOf("anomalies", run).worst.find(({ spent_in: seat }) => seat === "save_snapshot");
  await open(page, { page: "path", anomaly: stall.id });
  const [, , time] = (await rowsOf(page, card("Beside a usual call"))).find(([name]) => name === "save_snapshot");
  assertShows(time, stall.differences[0].time);
  await page.follow("See its functions");
  await page.shows(/fprintf/, card("The lines of save_snapshot"));
}

async function checkSearch(page) {
  await page.tab("Bisect");
  const sites = await rowsOf(page, card("The sites that race"));
  assert.deepEqual(
    sites.map(([verdict, , caller]) => `${verdict} ${caller}`),
    ["yes gather_energy", "no gather_count"],
  );
  await page.shows(/MPI_Bcast\(&energy/, `${card("Where the data first differs")} .chosen`);
  const marked = await page.locator(`${card("that were tried")} tr.chosen td:last-child`).allTextContents();
  assert.equal(new Set(marked).size, 2);
  await page.follow("See them side by side");
  await page.shows(/ENERGY_TAG/, ".listing .chosen");
}

async function checkHang(page) {
  await page.tab("Overview");
  await page.follow("See who waits");
  assert.deepEqual(await page.locator(".party.culprit > title").allTextContents(), ["rank 1", "rank 3"]);
  assert.deepEqual(await page.locator(".party:not(.culprit) > title").allTextContents(), ["ranks 0, 2, 4"]);
  assert.equal(await page.locator(".waits-for").count(), 4);
  await page.shows(/MPI_Recv[^]*MPI_Barrier/, ".listing .chosen");
  await page.locator(card("Where each rank stood")).getByRole("link", { name: "rank 3" }).click();
  await page.settled();
  await page.shows(/MPI_Recv.*rank-3/, "[aria-label=Details]");
}

async function checkScaling(page) {
  const runs = [1, 2, 4, 8].map((ranks) => join(DEMO, `np${ranks}`));
  await page.tab("Scaling");
  await page.follow("See the figures");
  const { runs: sizes, functions } = answerOf("scaling", ...runs);
  const speedUps = async () => (await page.traces()).find(({ name }) => name === "measured").y;
  assert.deepEqual(
    await speedUps(),
    sizes.map(({ speedup }) => speedup),
  );
  const balances = sizes.map(({ efficiency }) => `${(100 * efficiency.load_balance).toFixed(1)}%`);
  assert.deepEqual(await page.locator(".efficiencies .chosen td").allTextContents(), ["load balance", ...balances]);
  const models = (await rowsOf(page, card("parts of the critical path"))).map((row) => row.at(-2));
  assert.deepEqual(
    models,
    functions.map(({ model }) => model ?? ""),
  );
  await page.shows(/^merge_catalogue/, `${card("parts of the critical path")} tr.chosen`);
  await page.follow("Weak");
  assert.deepEqual(
    await speedUps(),
    answerOf("scaling", "--weak", ...runs).runs.map(({ speedup }) => speedup),
  );
}

/** By the number of their stop. */
const STUDIES = {
  1: [["particles"], checkFunctions],
  2: [["waves"], checkStall],
  4: [["energy"], checkSearch],
  5: [["mirror"], checkHang],
  6: [["np1", "np2", "np4", "np8"], checkScaling],
};

for (const [runs, check] of Object.values(STUDIES))
  test(`${check.name}, served`, async () => visit(browser, await serve(runs, DEMO), check));

test("every page of the tour has a picture or a table, and holds what the commands say", () =>
  visit(browser, TOUR, async (page) => {
    await page.follow("See the pictures");
    for (let stop = 1; stop <= 6; stop++) {
      await page.shows(/\?.*\$ ranklens[^]*\$ ranklens .*\.c:\d+/, ".stop");
      const tabs = await page.locator("nav a").allTextContents();
      for (const tab of tabs.toReversed()) {
        await page.tab(tab);
        assert.ok((await page.locator("main :is(tbody tr, canvas, .js-plotly-plot)").count()) > 0, `${stop} ${tab}`);
        assert.equal(
          (await page.locator("main :is(.error, .notice)").allTextContents()).join(""),
          "",
          `${stop} ${tab}`,
        );
      }
      await STUDIES[stop]?.[1](page);
      await open(page, {});
      if (stop < 6) await page.follow("Next:");
    }
  }));

test("a report holds only the source that it shows, and can do without any", async () => {
  const held = (path) => {
    const { answers } = JSON.parse(readFileSync(path, "utf8").match(/id="stored">(.*?)<\/script>/s)[1]);
    return answers.map(([, , packed]) => gunzipSync(Buffer.from(packed, "base64"))).join();
  };
  const whole = held(report(["mirror"], DEMO).path);
  assert.ok(whole.includes("MPI_Barrier(MPI_COMM_WORLD)") && !whole.includes("#include"));
  const bare = report(["mirror", "particles", "--no-source"], DEMO);
  assert.doesNotMatch(held(bare.path), /MPI_COMM_WORLD\)|collisions \+=/);
  await visit(browser, bare, async (page) => {
    await page.tab("Hang");
    await page.shows(/made without source text/, ".listing");
  });
});
