import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { FORMS, PROJECT, RANKLENS, launch, report, visit } from "./browser.js";
import { database, trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const anomalies = (run, ...flags) =>
  JSON.parse(execFileSync(RANKLENS, ["anomalies", "--json", run, ...flags], { cwd: PROJECT, stdio: "pipe" }));

async function open(page, state) {
  await page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams(state)}`);
  await page.settled();
}

/** The texts of a column of the page's first table. */
const column = (page, at) => page.locator("table").first().locator(`td:nth-child(${at})`).allTextContents();

/** The calls that the layered graph's arrows stand for. */
const drawnCalls = (page) =>
  page.locator(".drawing svg").evaluate((svg) => {
    const nameAt = ({ x, y }, beyond) =>
      [...svg.querySelectorAll(".node")]
        .find((node) => {
          const box = node.querySelector("rect").getBBox();
          return x >= box.x && x <= box.x + box.width && y + beyond >= box.y && y + beyond <= box.y + box.height;
        })
        .querySelector("title").textContent;
    const lines = [...svg.querySelectorAll("path[fill=none]")];
    return lines.map(
      (line) => `${nameAt(line.getPointAtLength(0), -5)}>${nameAt(line.getPointAtLength(line.getTotalLength()), 12)}`,
    );
  });

const callsOf = (frames) => frames.slice(1).map((callee, at) => `${frames[at]}>${callee}`);

/** Paths that repeat a function, and disagree on the order of two. */
const WAYS_TO_WAIT = [
  ["main", "wait", "enter", "copy", "wait"],
  ["main", "copy", "enter", "wait"],
  ["main", "enter", "main", "wait"],
];
const LONG_NAME = "a_function_whose_name_is_much_too_long_for_any_slice";

function describe(index) {
  if (index < 60) return [index % 4, ...WAYS_TO_WAIT[index % 3]];
  return index < 120 ? [index % 4, "main", LONG_NAME] : [index % 3, "main", `caller_${index}`, `rare_${index % 7}`];
}

/** On each of three threads: a first call of `work`, many short ones, and on one a slow one along a path of its own. */
function traceWithLonePath() {
  const rows = ["0 P 0 Process", "2 S P Call"];
  for (const rank of [0, 1, 2]) {
    rows.push(`6 0 r${rank} P 0 rank-${rank}`);
    for (let step = 0; step < 30; step++) {
      const time = rank === 1 && step === 0 ? 0.5 : step === 0 ? 0.01 : 0.001;
      rows.push(`12 ${step} S r${rank} work`, `13 ${step + time} S r${rank}`);
    }
  }
  return trace([...rows, "12 40 S r0 save", "12 40 S r0 work", "13 42 S r0", "13 42 S r0"]);
}

for (const [form, start] of Object.entries(FORMS)) {
  test(`the anomaly views show what the command counts, ${form}`, async () => {
    const run = database(200, describe);
    const all = anomalies(run);
    await visit(browser, await start([run]), async (page) => {
      await open(page, { page: "sunburst" });
      const labels = await page
        .locator("g.slice text")
        .evaluateAll((texts) =>
          texts.filter((text) => text.getBoundingClientRect().width > 1).map((text) => text.textContent),
        );
      assert.ok(labels.some((label) => /^a_f.*slice$/.test(label)));

      const { label: bin, functions } = anomalies(run, "--rank=1").bins[0];
      await open(page, { page: "ranks" });
      await page.getByRole("link", { name: "1", exact: true }).click();
      await page.settled();
      await page.shows(/rank-1, with \d+ anomalies, is marked/);
      const { container, on } = page.state();
      await open(page, { page: "sunburst", bin, container, on });
      assert.deepEqual(
        await column(page, 4),
        functions.map(({ count }) => `${count}`),
      );

      await open(page, { page: "graph", form: "2d", function: "wait" });
      assert.deepEqual((await drawnCalls(page)).sort(), WAYS_TO_WAIT.flatMap(callsOf).sort());
      const [path] = anomalies(run, "--rank=1", "--function=wait").functions[0].call_paths;
      await open(page, { page: "graph", form: "2d", function: "wait", path: path.id, container, on });
      assert.deepEqual(await drawnCalls(page), callsOf(path.frames));
      assert.deepEqual(await column(page, 4), [`${path.count}`]);
      await page.tab("Anomalies");
      assert.deepEqual(await column(page, 4), [`${path.count}`]);

      const paths = all.functions.flatMap((own) => own.call_paths);
      const least = paths.find(({ id }) => id === `CS${paths.length}`);
      const [one] = anomalies(run, "--path", least.id).worst;
      await open(page, { page: "path", anomaly: one.id });
      assert.deepEqual(await page.locator(".node title").allTextContents(), least.frames);
      await page.shows(new RegExp(`Call path ${least.id}\nThe 20 worst of 200 anomalies`), "h2");
      await page.shows(new RegExp(`12 most severe of ${paths.length} paths`));

      await open(page, { page: "graph", function: LONG_NAME });
      if ((await page.locator(".js-plotly-plot").count()) === 0) return;
      const [line, nodes] = await page.traces();
      assert.deepEqual([line.x, line.y, line.z], [nodes.x, nodes.y, nodes.z]);
    });
  });

  test(`an anomaly's histogram has the calls that gave its usual time, ${form}`, async () => {
    const run = traceWithLonePath();
    const [lone, first] = anomalies(run).worst;
    await visit(browser, await start([run]), async (page) => {
      for (const [one, calls, caption] of [
        [first, 3, /the 3 first calls of all threads/],
        [lone, 91, /the 91 calls of its function on all paths/],
      ]) {
        await open(page, { page: "path", anomaly: one.id });
        await page.shows(caption);
        const [bars] = await page.traces();
        assert.equal(
          bars.y.reduce((sum, count) => sum + count),
          calls,
        );
        const { shapes } = await page.locator(".js-plotly-plot").evaluate((chart) => chart.layout);
        assert.ok(Math.abs(10 ** shapes[1].x0 / one.usual - 1) < 1e-6);
        assert.ok(bars.x.some((middle, at) => Math.abs(middle - shapes[1].x0) <= bars.width[at]));
      }
      const address = await page.getByRole("link", { name: "Show on the timeline" }).getAttribute("href");
      assert.match(new URLSearchParams(address.slice(1)).get("call"), /^\d+,40,42,\w/);
    });
  });
}

test("a report draws no other selection in place of one that it lacks", async () =>
  visit(browser, report([database(4, (index) => [index % 2, "main", `f${index % 2}`])]), async (page) => {
    await open(page, { page: "ranks", function: "f0" });
    await page.getByRole("link", { name: "0", exact: true }).click();
    await page.settled();
    for (const name of ["graph", "path"]) {
      await open(page, { ...page.state(), page: name, function: "f1" });
      await page.shows(/^Not in this report$/, "h2");
    }
    await page.follow("All ranks");
    await page.shows(/f1 on rank-1/, "h2");
  }));
