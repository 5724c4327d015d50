import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { FORMS, answerOf, launch, scratch, serve, visit } from "./browser.js";
import { trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const [LABELS, AXIS] = [220, 24];
const DETAILS = "[aria-label=Details]";
const REMARKS = ".timeline-remarks";
const RANKS = 64;
const ROUNDS = 1200;
/** The only calls of three neighbouring threads. */
const RARE = ["one", "two", "three"];

/**
 * Ranks 0 and 1 play ping-pong. Then rank 0 gathers from all; the last waits for rank 1, and is the latest. Meanwhile rank 2 is
 * busy for 1% of the time, and rank 3 makes calls of 2,100 names. Times are microseconds.
 */
function mpiTrace() {
  const events = [];
  const call = (rank, name, start, end) => events.push([start, 12, `S r${rank} ${name}`], [end, 13, `S r${rank}`]);
  const message = (sender, receiver, start, end) => {
    const key = events.length;
    events.push([start, 15, `L 0 PTP r${sender} k${key} 8`], [end, 16, `L 0 PTP r${receiver} k${key}`]);
  };
  for (let time = 0; time < 200 * ROUNDS; time += 200) {
    call(0, "computing", time, time + 90);
    call(0, "PMPI_Send", time + 90, time + 91);
    call(0, "PMPI_Recv", time + 91, time + 200);
    call(1, "PMPI_Recv", time, time + 95);
    call(1, "computing", time + 95, time + 195);
    call(1, "PMPI_Send", time + 195, time + 200);
    message(0, 1, time + 90, time + 95);
    message(1, 0, time + 195, time + 200);
    call(2, "brief", time, time + 2);
  }
  for (let name = 0; name < 2100; name++) call(3, `tiny_${name}`, 100 * name, 100 * name + 90);
  call(3, "tiny", 220_000, 220_001);
  call(3, "foo(int)", 220_010, 220_011);
  call(3, "foo(double)", 220_020, 220_022);
  call(3, "food", 220_030, 220_033);
  const gathering = 200 * ROUNDS;
  call(0, "PMPI_Waitall", gathering, gathering + 7000);
  call(1, "PMPI_Send", gathering, gathering + 1);
  call(RANKS - 1, "PMPI_Recv", 0, gathering + 1);
  message(1, RANKS - 1, gathering, gathering + 1);
  for (let rank = 1; rank < RANKS; rank++) {
    const sent = gathering + 100 * rank;
    call(rank, "computing", gathering + 1, sent);
    call(rank, "PMPI_Send", sent, sent + 50);
    message(rank, 0, sent, gathering + 7000);
  }
  const lines = events.sort((a, b) => a[0] - b[0]).map(([time, id, rest]) => `${id} ${time / 1e6} ${rest}`);
  const ranks = Array.from({ length: RANKS }, (_, rank) => `6 0 r${rank} P 0 rank-${rank}`);
  return trace(["0 P 0 MPI", "2 S P MPI_STATE", "4 L 0 P P MPI_LINK", ...ranks, ...lines]);
}

/** A recursion on a CPU, which launches a kernel. Many idle threads follow. */
function deviceTrace(idleThreads) {
  const slice = (pid, tid, name, ts, dur) => ({ ph: "X", pid, tid, name, ts, dur });
  const events = [
    { ph: "M", pid: 2, name: "process_labels", args: { labels: "GPU 2" } },
    ...[slice(1, 1, "step", 0, 1000), slice(1, 1, "step", 100, 600), slice(1, 1, "launch", 200, 200)],
    slice(2, 7, "kernel", 600, 300),
    { ph: "s", pid: 1, tid: 1, id: 1, name: "go", ts: 200 },
    { ph: "f", bp: "e", pid: 2, tid: 7, id: 1, name: "go", ts: 600 },
    ...Array.from({ length: idleThreads }, (_, thread) => slice(3, thread, RARE[thread - 500] ?? "idle", 0, 1000)),
  ];
  const path = join(scratch, "device.json");
  writeFileSync(path, JSON.stringify(events));
  return path;
}

async function open(page, state) {
  const hash = `${new URLSearchParams({ page: "timeline", ...state })}`;
  await page.evaluate((hash) => (location.hash = hash), hash);
  await page.settled();
}

const canvas = (page) => page.locator(".timeline canvas");

/** The place of a share of the window, so far below the axis. */
async function position(page, share, y) {
  return { x: LABELS + share * ((await canvas(page).boundingBox()).width - LABELS), y: AXIS + y };
}

async function tipAt(page, position) {
  await canvas(page).hover({ position });
  return page.locator(".tip:not([hidden])").textContent();
}

async function clickAt(page, position) {
  await canvas(page).click({ position });
  await page.settled();
}

/** The shares of a line of pixels that have a colour, that are blank, and that are as dark as the critical path. */
function sharesAt(page, y) {
  const measure = (element, [left, top]) => {
    const { data } = element.getContext("2d").getImageData(left, top, element.width - left, 1);
    const pixels = Array.from({ length: data.length / 4 }, (_, at) => [...data.slice(4 * at, 4 * at + 3)]);
    const share = (holds) => pixels.filter(holds).length / pixels.length;
    return {
      coloured: share((pixel) => Math.max(...pixel) - Math.min(...pixel) > 20),
      blank: share((pixel) => Math.min(...pixel) > 245),
      dark: share((pixel) => Math.max(...pixel) < 60),
    };
  };
  return canvas(page).evaluate(measure, [LABELS, AXIS + y]);
}

/** The exclusive time, the inclusive time and the count of each name. */
async function sums(page) {
  const cells = (table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  const rows = await page.locator("[aria-label=Sums] tbody").evaluate(cells);
  return Object.fromEntries(rows.map(([name, , ...figures]) => [name, figures]));
}

async function search(page, text, key = "Enter") {
  if (text) await page.locator("input[type=search]").fill(text);
  await page.keyboard.press(key);
  await page.settled();
}

const mpi = mpiTrace();
const summary = answerOf("summary", mpi);
/** With rows of 16 pixels, the middle of a rank's lane. */
const middleOf = (rank) => 20 * rank + 10;

for (const [form, start] of Object.entries(FORMS)) {
  test(`the timeline is true to a run of MPI, ${form}`, async () =>
    visit(browser, await start([mpi]), async (page) => {
      const pingPong = { rows: 16, from: 0, to: 0.239 };
      await open(page, { ...pingPong, arrows: "off", critical: "on" });
      for (const rank of [0, 1]) {
        assert.ok(Math.abs((await sharesAt(page, middleOf(rank) + 8)).dark - 0.5) < 0.1);
        assert.ok((await sharesAt(page, middleOf(rank))).dark < 0.05);
      }
      await page.shows(/critical path changes lane more often/, REMARKS);

      await open(page, { ...pingPong, arrows: "off", range: `0,${summary.end}` });
      assert.ok((await sharesAt(page, middleOf(2))).coloured < 0.03);
      assert.ok((await sharesAt(page, middleOf(0))).coloured > 0.99);
      await page.shows(/too brief for a pixel/, REMARKS);
      const all = await sums(page);
      assert.equal(Object.keys(all).length, summary.profile.length);
      for (const { name, count } of summary.profile) assert.equal(all[name][2], count.toLocaleString("en-US"));
      const panel = await page.locator("[aria-label=Sums]").boundingBox();
      assert.ok(panel.y + panel.height <= 860);

      // Between the two lanes, no time of the ping-pong seems silent.
      await open(page, pingPong);
      assert.ok((await sharesAt(page, middleOf(0.5))).blank < 0.05);

      await open(page, { range: "0.010001,0.110001", fit: "on" });
      assert.deepEqual((await sums(page)).brief, ["1.00 ms", "1.00 ms", "501"]);
      await page.shows(new RegExp(`arrows for about ${summary.counts.links.toLocaleString("en-US")} mess`), REMARKS);

      await open(page, { rows: 16, from: 0.24, to: 0.247 });
      const halfway = await position(page, 0.5 + 0.1 / 14, middleOf(0.5));
      assert.match(await tipAt(page, halfway), /^rank-1 → rank-0\n6.90 ms under way, 8 B/);
      await clickAt(page, halfway);
      await page.shows(/Fromrank-1, PMPI_Send.*Torank-0, PMPI_Waitall.*Size8 B/, DETAILS);
      await page.follow("PMPI_Waitall");
      await page.shows(/240.00 ms to 247.00 ms.*6.30 ms for rank-63.*63 messages/, DETAILS);
      await page.shows(/The delay: .*, somewhere within/, DETAILS);
      await page.locator(`${DETAILS} dd a`).click();
      await page.settled();
      await page.shows(/^The delay lay somewhere within this stretch.*rank-63/, DETAILS);

      // Between the last send and the arrival, only rank 0's own lane knows of the senders that are out of sight.
      await open(page, { rows: 16, lane: 1, from: 0.24688, to: 0.24692 });
      assert.match(await tipAt(page, await position(page, 0.5, middleOf(63 / 7))), /^rank-63 → rank-0/);

      await open(page, { call: "3,0.1001,0.12", about: "Where <b> shows" });
      await page.shows(/^Where <b> shows✕(?!.*single call)/, DETAILS);
      assert.ok((await page.locator(DETAILS).boundingBox()).height < 150);
      await search(page, "foo");
      await page.shows(/^2 of 2, the longest/, ".timeline-hits");
      await page.shows(/^foo\(double\)/, DETAILS);
      assert.deepEqual([page.state().about, page.state().search], [undefined, "foo"]);

      await open(page, { function: "brief", container: 6 });
      await page.shows(/^$/, ".selection");
      await page.shows(/does not narrow the timeline. It opens at rank-5.*1,200 calls of brief/);
      assert.equal(page.state().search, undefined);

      await open(page, { rows: 16, call: "64,0.2463,0.24635" });
      await page.shows(/^PMPI_Send.*rank-63.*sends torank-0/, DETAILS);
      const { height } = await canvas(page).boundingBox();
      assert.match(await tipAt(page, await position(page, 0.5, height - AXIS - 10)), /^PMPI_Send\n50.0 µs.*\nrank-63/);
      await open(page, { call: "3,0.1001,0.12" });
      await page.shows(/The marked stretch.*rank-2/, DETAILS);

      await search(page, "tiny");
      await page.shows(/^tiny✕.*1.00 µs/, DETAILS);
      await search(page, "MPI_Send");
      await page.shows(/of 2,464, the longest/, ".timeline-hits");
      const longest = parseInt((await page.locator(".timeline-hits").textContent()).replace(",", ""));
      await search(page, null, "Shift+Enter");
      await page.shows(new RegExp(`^${(longest - 1).toLocaleString("en-US")} of`), ".timeline-hits");

      await open(page, { rows: 16, sort: "most", pinned: 41, lane: 64 });
      for (const [line, rank] of [40, 63, 0].entries())
        assert.match(await tipAt(page, { x: 40, y: AXIS + middleOf(line) }), new RegExp(`^rank-${rank}\n`));
    }));

  test(`lanes name their device, fold, collapse and fit the screen, ${form}`, async () =>
    visit(browser, await start([deviceTrace(1500)]), async (page) => {
      await open(page, { rows: 16, range: "0.00005,0.0008" });
      assert.deepEqual((await sums(page)).step, ["550 µs", "750 µs", "2"]);
      // The arrow runs from the third row of the thread to the stream's only one.
      const [launch, kernel] = [20 + 2 + 2.5 * 16, 20 + 52 + 20 + 10];
      const onArrow = await position(page, 0.3, launch + (kernel - launch) / 4);
      assert.match(await tipAt(page, onArrow), /thread 1 → GPU 2 · thread 7/);
      await clickAt(page, await position(page, 0.35, launch));
      await page.shows(/^launch.*flow toGPU 2 · thread 7kernel.*Stack.*step 600 µsstep 1.00 ms/, DETAILS);

      await open(page, { rows: 16, collapsed: "on", arrows: "off" });
      assert.match(await tipAt(page, await position(page, 0.3, 30)), /^launch/);
      await clickAt(page, { x: 40, y: AXIS + 50 });
      assert.match(await tipAt(page, await position(page, 0.8, 50)), /^kernel\n300 µs.*\nGPU 2 · thread 7/);
      await search(page, "kernel");
      assert.equal(page.state().folded, undefined);

      await open(page, { fit: "on" });
      assert.ok(await page.locator(".timeline").evaluate((frame) => frame.scrollHeight <= frame.clientHeight + 1));
      await page.shows(/of these 1,502 lanes have a line of pixels/, REMARKS);
      for (const name of RARE) {
        await page.locator("input[type=search]").fill(name);
        await page.settled();
        await page.shows(new RegExp(`^${name}$`), ".legend [aria-pressed=true]");
      }
    }));
}

test("the timeline says that loading failed, and recovers", async () =>
  visit(browser, await serve([deviceTrace(0)]), async (page) => {
    let isDown = true;
    await page.route(/api\/tile/, (route) => (isDown ? route.abort() : route.continue()));
    await open(page, { rows: 16 });
    await page.shows(/Loading failed/, "[role=alert]");
    isDown = false;
    await page.locator("[role=alert]").waitFor({ state: "hidden" });
    assert.ok((await sharesAt(page, 23)).coloured > 0.9);
    page.faults.splice(0, Infinity, ...page.faults.filter((fault) => !/Failed to load resource/.test(fault)));
  }));
