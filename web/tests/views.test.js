import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { FORMS, PROJECT, launch, visit } from "./browser.js";
import { STENCIL } from "./inputs.js";

const XGC = "../shared/corpus/chimbuko/xgc/provdb.0.unqlite.xz";
const browser = await launch();
after(() => browser.close());

async function clickSlice(page, label) {
  const box = await page.locator("g.slice text", { hasText: label }).first().boundingBox();
  await page.mouse.move(box.x + box.width / 2, box.y + box.height / 2);
  await page.locator(".hovertext").waitFor();
  const hover = await page.locator(".hovertext").textContent();
  await page.mouse.down();
  await page.mouse.up();
  await page.settled();
  return hover;
}

async function saved(page, format) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: format }).first().click(),
  ]);
  return readFileSync(await download.path(), "latin1");
}

async function tipAt(page, x, y) {
  await page.locator(".timeline canvas").hover({ position: { x, y } });
  return page.locator(".tip").textContent();
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`the example's findings lead to its slow calls, ${form}`, async () =>
    visit(browser, await open([STENCIL]), async (page) => {
      await page.shows(/8ranks7,345states2,400messages16anomalies/, ".figures");
      await page.shows(/computing.*62%171 ms/);
      await page.locator("li", { hasText: "Rank 2 lost 3.08 ms in computing" }).getByRole("link").click();
      await page.settled();
      await page.shows(/A5: computing on rank-2/, "h2");
      await page.shows(/1.67 msexclusive/, ".figures");
      await page.shows(/sendrank-3/);
      assert.equal(
        (await page.traces())[0].y.reduce((sum, calls) => sum + calls),
        1209,
      );

      await page.follow("Show on the timeline");
      assert.match(await tipAt(page, 700, 24 + 2.5 * 40), /^computing\n1.67 ms.*\nrank-2$/);
      assert.match(await tipAt(page, 700, 24 + 2 * 40 + 3), /^Anomaly A5/);
      await page.goBack();
      await page.settled();
      await page.shows(/A5: computing/, "h2");

      await page.tab("Ranks");
      assert.deepEqual((await page.traces()).map(({ name }) => name).slice(1, 3), ["rank-1 (2)", "rank-2 (2)"]);
      await page.locator(".legendtoggle").first().click();
      await page.waitForFunction(() => document.querySelector(".js-plotly-plot").data[0].visible === "legendonly");
      await page.getByRole("link", { name: "6", exact: true }).click();
      await page.tab("Anomalies");
      await page.shows(/PMPI_Allreduce/, "table");
      assert.doesNotMatch(await page.locator("table").textContent(), /computing/);

      await page.tab("Messages");
      assert.deepEqual((await page.traces())[0].z[0], [null, 150, null, null, null, null, null, 150]);
      await page.follow("Bytes");
      assert.equal((await page.traces())[0].z[0][1], 307_200);
      assert.match(await saved(page, "SVG"), /^<svg.*receiver/s);
      assert.match(await saved(page, "PNG"), /^.PNG/);
    }));

  test(`the timeline zooms, pans, searches and sums, ${form}`, async () =>
    visit(browser, await open([STENCIL]), async (page) => {
      const window = async (act) => {
        const before = page.url();
        await act();
        await page.waitForFunction((before) => location.href !== before, before);
        await page.settled();
        return [Number(page.state().from), Number(page.state().to)];
      };
      await page.tab("Timeline");
      await page.shows(/Thick arrows are bundles/);
      const box = await page.locator(".timeline canvas").boundingBox();
      await page.keyboard.down("Shift");
      await page.mouse.move(box.x + box.width - 1, box.y + 100);
      await page.mouse.down();
      await page.mouse.move(box.x + 100, box.y + 100, { steps: 3 });
      await page.mouse.up();
      await page.keyboard.up("Shift");
      await page.getByText("The selected 34.3 ms").waitFor();
      await page.shows(/computing6[12]%1[67]\d ms/, "table");

      const [from, to] = await window(() => page.keyboard.press("w"));
      assert.ok(Math.abs((to - from) * 1.5 - 0.034284439) < 1e-9);
      assert.ok((await window(() => page.keyboard.press("ArrowRight")))[0] > from);
      await page.mouse.move(box.x + 600, box.y + 100);
      const [near, far] = await window(() => page.mouse.wheel(0, -1200));
      assert.ok(far - near < (to - from) / 10);
      assert.doesNotMatch(await page.locator("main").textContent(), /for about 2,400/);
      assert.match(await saved(page, "SVG"), /<path.*rank-7/s);

      await page.getByRole("searchbox").fill("allreduce");
      await window(() => page.keyboard.press("Enter"));
      assert.match(await tipAt(page, 760, 24 + 6.5 * 40), /^PMPI_Allreduce\n1.22 ms/);
    }));

  test(`the paper's views show the XGC shard, ${form}`, { skip: !existsSync(join(PROJECT, XGC)) }, async () =>
    visit(browser, await open([XGC]), async (page) => {
      await page.shows(/MPI_Allreduce\(\) was abnormal 36 times, taking 5.48 s/);
      await page.tab("Anomalies");
      await page.shows(/240 functions/, "h2");
      // The largest slice starts at three o'clock, and the next follows anticlockwise.
      const middle = async (label) => page.locator("g.slice text", { hasText: label }).first().boundingBox();
      const [centre, largest, second] = [await middle("2,290"), await middle(/^0\.1$/), await middle(/^0\.2$/)];
      assert.ok(largest.y < centre.y && largest.x > centre.x && second.x < centre.x);
      assert.match(await clickSlice(page, /^0\.1$/), /2,265 anomalies: 4.16 s/);
      await clickSlice(page, "MPI_Allreduce()");
      assert.deepEqual([page.state().bin, page.state().function], ["0.1", "MPI_Allreduce()"]);
      await page.follow("bin 0.1");

      await page.tab("Call graph");
      const traces = await page.traces();
      assert.deepEqual(
        [traces.length, new Set(traces.map(({ line }) => line?.color)).size, traces[0].type],
        [9, 9, "scatter3d"],
      );
      await page.follow("Layered 2D");
      await page.shows(/^MPI_Allreduce\(\)$/, ".node.alert text");
      await page.follow("CS1");
      assert.equal(await page.locator(".node").count(), 10);
      await page.shows(/b17n15host/, ".figures");
      await page.shows(/F_COLL_MULT_ADIOS/, "table");

      await page.tab("Ranks");
      assert.deepEqual(
        (await page.traces()).map(({ name }) => name),
        ["rank-0 (6)", "rank-1 (6)"],
      );
      await page.tab("Timeline");
      await page.locator(".timeline canvas").click({ position: { x: 40, y: 35 } });
      assert.equal(page.state().folded, "1");
    }),
  );
}
