// The pages Differences and Compare, against what the commands say.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { FORMS, PROJECT, RANKLENS, answerOf, launch, scratch, visit } from "./browser.js";
import { STENCIL, database, save } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const AMG = [1, 2, 3].map((run) => `examples/runs/amg/run-${run}`);
const GRAPHS = join(PROJECT, "../shared/corpus/event-graphs");
const MPIRUN = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo";

/** Its argument decides how a wildcard and a poll come out, so that no timing does. */
const RACING = `#include <mpi.h>
#include <stdlib.h>
#define WORLD MPI_COMM_WORLD
int main(int count, char **words) {
  int rank, first = atoi(words[1]), values[2] = {0}, found = 0;
  MPI_Request requests[2];
  MPI_Init(&count, &words);
  MPI_Comm_rank(WORLD, &rank);
  for (int i = 0; rank == 0 && i < 2; i++)
    MPI_Irecv(values + i, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, requests + i);
  for (int i = 0; i < 20; i++) MPI_Barrier(WORLD);
  for (int turn = 0; turn < 2; turn++) {
    if (rank == (turn ? 3 - first : first)) MPI_Ssend(values, 1, MPI_INT, 0, 0, WORLD);
    MPI_Barrier(WORLD);
  }
  for (int i = 0; rank == 0 && i < 2; i++) MPI_Wait(requests + i, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  if (rank == 0) {
    do MPI_Iprobe(1, 1, WORLD, &found, MPI_STATUS_IGNORE); while (first == 1 && !found);
    if (!found) MPI_Send(values, 1, MPI_INT, 1, 2, WORLD);
    MPI_Recv(values, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
    if (found) MPI_Send(values, 1, MPI_INT, 1, 2, WORLD);
  } else if (rank == 1) {
    if (first == 1) MPI_Send(values, 1, MPI_INT, 0, 1, WORLD);
    MPI_Recv(values, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
    if (first != 1) MPI_Send(values, 1, MPI_INT, 0, 1, WORLD);
  }
  return MPI_Finalize();
}`;

const CHANGED_FUNCTIONS = 600;

/** A run in which `solve` calls many functions, and a barrier follows. */
function solver(name, factor) {
  const call = (called, ts, dur) => ({ ph: "X", name: called, pid: 0, tid: 0, ts, dur });
  const length = 1000 * factor;
  const parts = Array.from({ length: CHANGED_FUNCTIONS }, (_, at) => call(`part${at}`, 1000 + at * length, length));
  const solved = 2000 + CHANGED_FUNCTIONS * length;
  const rest = [call("write", solved, 1e5), call("MPI_Barrier", solved + 1e5, 1e4 * factor)];
  return save(name, JSON.stringify([call("solve", 0, solved), ...parts, ...rest]));
}

const texts = (page, selector) => page.locator(selector).allTextContents();
const cardOf = (title) => `section:has(> .title h2:has-text("${title}"))`;
const rowsOf = (page, selector) =>
  page.locator(selector).evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

async function choose(page, label, value) {
  await page.getByLabel(label, { exact: true }).selectOption(value);
  await page.settled();
}

async function assertFindings(page, { findings }) {
  const wanted = findings.map(({ text }) => text);
  assert.deepEqual(await texts(page, ".findings li > span"), wanted);
}

/** Follows a finding's link, and gives the marked rows of its evidence. */
async function evidenceOf(page, index) {
  const finding = page.locator(".findings li").nth(index);
  await finding.locator("a").click();
  await page.settled();
  assert.deepEqual(await texts(page, ".cited"), [await finding.locator("> span").textContent()]);
  const marked = "section:has(> .cited) tr.chosen";
  const { y, height } = await page.locator(marked).first().boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, "the evidence is in view");
  return rowsOf(page, marked);
}

async function differingInMatrix(page) {
  const charts = await page.locator(".js-plotly-plot").count();
  return total((await page.traces(charts - 1))[0].z.flat());
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`Differences shows all runs or any two, and leads from each finding to its sites, ${form}`, async () =>
    visit(browser, await open(AMG), async (page) => {
      await page.tab("Differences");
      const all = answerOf("diff", ...AMG);
      await assertFindings(page, all);
      const [[kind, call, , , count]] = await evidenceOf(page, 0);
      assert.deepEqual([kind, call, Number(count)], [all.sites[0].kind, all.sites[0].call, all.sites[0].count]);
      const followers = await evidenceOf(page, all.findings.length - 1);
      const differences = total(followers.map((row) => Number(row[4])));
      assert.match(
        all.findings.at(-1).text,
        new RegExp(`other ${differences} differences, at ${followers.length} site`),
      );

      await page.follow("MPI_Probe");
      await page.shows(/Runs 1 and 3 around[^]*Meta-process graph of run 1 against run 3/, "h2");
      assert.equal(await differingInMatrix(page), answerOf("diff", AMG[0], AMG[2]).differing_receives);

      await page.follow("Two runs");
      await choose(page, "Run 1", "2");
      assert.deepEqual([page.state().runs, page.state().run], ["2-1", "1"]);
      const two = answerOf("diff", AMG[2], AMG[1]);
      await assertFindings(page, two);
      assert.equal(await differingInMatrix(page), two.differing_receives);
      assert.deepEqual(await texts(page, ".blamed > text:first-of-type"), Array(2).fill(two.sites[0].call));

      await page.tab("Compare");
      await assertFindings(page, answerOf("compare", AMG[2], AMG[1]));
      await choose(page, "Run", "2");
      await page.shows(new RegExp(`^${answerOf("compare", AMG[0], AMG[2]).headline}`), "h2");
    }));

  test(`Compare has the command's findings and all its changes, and its flames zoom and search, ${form}`, async () => {
    const runs = [solver("before.json", 1), solver("after.json", 3)];
    const found = answerOf("compare", ...runs);
    const changed = found.paths.filter(({ verdict }) => verdict !== "same");
    assert.equal(changed.length, CHANGED_FUNCTIONS + 1);
    await visit(browser, await open(runs), async (page) => {
      await page.tab("Compare");
      await assertFindings(page, found);
      assert.deepEqual((await evidenceOf(page, 0))[0].slice(0, 3), ["MPI_Barrier", "10.0 ms", "30.0 ms"]);

      await page.shows(/Listed: 500 of 600/);
      await page.locator(`${cardOf("outside MPI")} .hint button`).click();
      assert.equal(await page.locator(`${cardOf("outside MPI")} tbody tr`).count(), CHANGED_FUNCTIONS);
      await page.shows(/^MPI_Barrierslower10.0 ms30.0 ms/, `${cardOf("in MPI calls")} tbody`);

      assert.deepEqual(await texts(page, ".flame.by-callees text"), ["solve"]);
      assert.equal(await page.locator(".flame.by-own").count(), changed.length);
      await page.locator(".flame", { hasText: "write" }).click();
      assert.deepEqual(await texts(page, ".flame text"), ["write"]);
      await page.getByLabel("Find a function").fill("part59");
      await page.shows(/^11 call paths, in all 11.0 ms → 33.0 ms/, "main [role=status]");
      await page.keyboard.press("Enter");
      assert.deepEqual(await texts(page, ".flame text"), ["solve", "part59"]);
      await page.keyboard.press("Enter");
      await page.shows(/^part59\d$/, ".zoomed.hit text");
    });
  });
}

test("a report cuts a comparison that is too large for it, and says so", async () => {
  const paths = 5000;
  const unpackable = (at) => createHash("sha512").update(`${at}`).digest("hex");
  const runs = [1000, 3000].map((dur) => {
    const call = (_, at) => ({ ph: "X", name: unpackable(at), pid: 0, tid: 0, ts: at * dur, dur });
    return save(`calls-${dur}.json`, JSON.stringify(Array.from({ length: paths }, call)));
  });
  await visit(browser, await FORMS["from a file"](runs), async (page) => {
    await page.tab("Compare");
    await page.shows(/as the narrowest of too many: [\d,]+ call paths/);
    await page.shows(/room for the [\d,]+ of 5,000 parts/);
    await page.shows(/5,000 other parts5.00 s15.0 s/);
  });
});

test("a refusal is an error, unless it is asked to be explained", async () => {
  const { address, stop } = await FORMS.served([STENCIL, database(3, () => [0, "main", "f"])]);
  try {
    for (const question of ["diff", "comparison"]) {
      const plain = await fetch(`${address}api/${question}`);
      assert.equal(plain.status, 400, question);
      const explained = await fetch(`${address}api/${question}?explain=true`);
      assert.deepEqual(await explained.json(), { refusal: await plain.text() });
    }
  } finally {
    stop();
  }
});

test("a report tells why runs are not compared", async () =>
  visit(browser, await FORMS["from a file"]([STENCIL, database(3, () => [0, "main", "f"]), STENCIL]), async (page) => {
    for (const tab of ["Differences", "Compare"]) {
      await page.tab(tab);
      await page.shows(/These runs are not compared(?!This report)\S/);
    }
  }));

const lacksMpi = spawnSync("which", ["mpicc.openmpi"]).status !== 0;
test("side by side marks a blamed MPI_Irecv and a blamed poll, with their lines", { skip: lacksMpi }, async () => {
  const program = join(scratch, "racing");
  execFileSync("mpicc.openmpi", ["-g", save("racing.c", RACING), "-o", program]);
  const runs = ["1", "2"].map((first) => {
    const run = join(scratch, `racing-${first}`);
    execFileSync(RANKLENS, ["record", "-o", run, "--", ...MPIRUN.split(" "), "-np", "3", program, first], {
      stdio: "pipe",
    });
    return run;
  });
  const { sites } = answerOf("diff", ...runs);
  await visit(browser, await FORMS["from a file"](runs), async (page) => {
    await page.tab("Differences");
    const outcomes = { MPI_Irecv: /of rank 1[^]*of rank 2/, MPI_Iprobe: /found a message[^]*found nothing/ };
    for (const [call, outcome] of Object.entries(outcomes)) {
      await page.follow(call);
      const { line } = sites.find((site) => site.call === call);
      assert.deepEqual(await texts(page, ".blamed > text:first-of-type"), [call, call]);
      await page.shows(outcome, ".blamed title");
      await page.shows(new RegExp(`^racing.c:${line}: .*${call}\\(`), ".side .source");
      await page.shows(/the site’s call/, ".key");
    }
    await page.follow("MPI_Irecv");
    await page.shows(/rows left out[^]*MPI_Wait/, ".side");
  });
});

test(
  "the graph says what it draws, zooms and narrows, and kernels of zero are a sentence",
  { skip: !existsSync(GRAPHS) },
  async () => {
    const runs = [1, 2].map((run) => join(GRAPHS, `race-32-run${run}.graphml`));
    await visit(browser, await FORMS.served(runs), async (page) => {
      await page.tab("Differences");
      assert.equal(await differingInMatrix(page), answerOf("diff", ...runs).differing_receives);
      await page.shows(/It is 0 in all \d+ slices/, cardOf("Kernel distance"));
      assert.equal(await page.locator(`${cardOf("Kernel distance")} .js-plotly-plot`).count(), 0);
      await choose(page, "Channels", "10");
      await page.shows(/Shown: the 10 that differ most of the 31 channels/);
      assert.equal(await page.locator(".channel .head").count(), 10);
      const span = async () => Number((await page.locator(".zoomable").getAttribute("viewBox")).split(" ")[2]);
      const whole = await span();
      await page.follow("Zoom in");
      assert.ok((await span()) < whole);
      await page
        .locator(`${cardOf("differ most")} tbody button`)
        .first()
        .click();
      assert.equal(await page.locator(".channel").count(), 1);
    });
  },
);
