import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { get } from "node:http";
import { after, test } from "node:test";
import { FORMS, launch, report, serve, visit } from "./browser.js";
import { STENCIL, database, trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

async function everyTab(page, check) {
  for (const name of await page.locator("nav a").allTextContents()) {
    await page.tab(name);
    assert.equal(await page.locator(".error:not([hidden])").count(), 0, name);
    await check?.(name);
  }
}

for (const [form, open] of Object.entries(FORMS)) {
  test(`names stay text, ${form}`, async () => {
    const names = [
      "</script><img src=x onerror=alert(1)>",
      "<a href='http://127.0.0.1:1/'>x</a>",
      "vector<b>&amp;%{x}",
    ];
    await visit(browser, await open([database(20, (index) => [index % 2, ...names])]), (page) =>
      everyTab(page, async (name) => {
        assert.equal(await page.locator("main img, main svg a, main tspan[style*=bold]").count(), 0);
        if (name === "Anomalies") await page.shows(/vector<b>&amp;/, "g.slice text");
      }),
    );
  });

  test(`one rank without anomalies shows its variables and events, ${form}`, async () => {
    const types = ["0 P 0 Process", "2 S P Call", '1 V P Load "1 0 0"', "3 E P Mark", "6 0 a P 0 rank-0"];
    await visit(
      browser,
      await open([trace([...types, "12 0 S a work", "8 0 V a 7", "17 0 E a hello", "13 1 S a"])]),
      async (page) => {
        await everyTab(page, (name) => ["Overview", "Timeline"].includes(name) || page.shows(/No anomalies/));
        for (const [x, y, tip] of [
          [600, 44, /^work/],
          [221, 84, /^hello/],
          [600, 140, /^Load: 7/],
        ]) {
          await page.locator(".timeline canvas").hover({ position: { x, y } });
          await page.shows(tip, ".tip");
        }
      },
    );
  });
}

test("a report of 100,000 paths on 4,096 ranks is small, and says what it summarised", async () => {
  const long = (index) => `std::vector<${"std::pair<int, double>, ".repeat(9)}>::function_${index % 5000}`;
  const file = report([
    database(100_000, (index) => [index % 4096, "main", ...Array(3).fill("again"), `caller_${index}`, long(index)]),
  ]);
  assert.ok(statSync(file.path).size < 15e6);
  await visit(browser, file, async (page) => {
    await page.shows(/of the 100,000 anomalies are given in full/);
    await everyTab(page, async (name) => {
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
      if (name === "Call path") await page.shows(/×3/, ".fold");
      if (name !== "Ranks") return;
      await page.shows(/All 4,096 ranks/, "h2");
      await page.getByRole("slider").fill("409");
      await page.getByText("rank-4095").waitFor();
    });
  });
});

test("a long C++ name keeps its end, and loses its parameters", async () => {
  const frames = ["Input::file(char const*, int, bool)", "LAMMPS_NS::Solvers::Deep::CommBrick::reverse_comm(int)"];
  await visit(browser, await serve([database(3, () => [0, ...frames])]), async (page) => {
    await page.tab("Call graph");
    await page.follow("Layered 2D");
    await page.shows(/^Input::file\nCommBrick::reverse_comm$/, ".node text");
  });
});

test("without WebGL the call graph is drawn flat", async () => {
  const plain = await launch("--disable-webgl", "--disable-3d-apis");
  await visit(plain, await serve([database(3, () => [0, "main", "f"])]), async (page) => {
    await page.tab("Call graph");
    await page.shows(/^main\nf$/, ".node text");
  }).finally(() => plain.close());
});

test("the server answers only its own address", async () => {
  const { address, stop } = await serve([STENCIL]);
  const { origin, hostname } = new URL(address);
  const status = (url, headers) =>
    new Promise((done) => get(url, { headers, agent: false }, (response) => done(response.resume().statusCode)));
  try {
    assert.equal(hostname, "127.0.0.1");
    assert.equal(await status(`${address}api/overview`, { host: "localhost:9" }), 200);
    assert.equal(await status(`${address}api/overview`, { host: "other.example" }), 403);
    assert.equal(await status(`${address}api/tile?block=0&level=99&index=0`), 400);
    for (const path of ["/", "/api/overview", `/${"0".repeat(32)}/api/overview`])
      assert.equal(await status(origin + path), 403);
  } finally {
    stop();
  }
});
