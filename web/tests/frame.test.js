import assert from "node:assert/strict";
import { after, test } from "node:test";
import { shorten, shortenApart } from "../src/names.js";
import { launch, serve, visit } from "./browser.js";
import { STENCIL, trace } from "./inputs.js";

const browser = await launch();
after(() => browser.close());

const KERNEL =
  "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, float, " +
  "at::native::binary_internal::MulFunctor<float> >, at::detail::Array<char*, 3> >(int, at::native::Array<char*, 3>)";

test("a long name loses its namespaces or its middle, and keeps its end", () => {
  const cases = [
    ["LAMMPS_NS::PairLJCut::compute(int, int)", 20, "PairLJCut::compute"],
    ["LAMMPS_NS::NPairHalfBinAtomonlyNewton::build(LAMMPS_NS::NeighList*)", 28, "NPairHalfBinA…yNewton::build"],
    ["void LAMMPS_NS::PairLJCutOpt::eval<1, 1, 0>()", 30, "PairLJCutOpt::eval<1, 1, 0>"],
    ["long_namespace::Field<double>::operator[](unsigned long)", 18, "Field::operator[]"],
    ["Key::operator<(Key const&) const", 18, "Key::operator<"],
    ["ns::Solver::step(int) const::{lambda(int)#2}::operator()(int) const", 20, "Solver::step::lambda"],
    [KERNEL, 48, "vectorized_elementwise_kernel<…MulFunctor>"],
    ["autograd::engine::evaluate_function: ConvolutionBackward0", 30, "autograd:…ConvolutionBackward0"],
    ["__heat_solver_MOD_exchange", 24, "heat_solver::exchange"],
    ["torch/nn/modules/module.py(1501): _call_impl", 30, "…/module.py(1501): _call_impl"],
    ["/scratch/project/user/run-17/traces.otf2", 30, "…/run-17/traces.otf2"],
    ["ns::Comm::reverse(int, int) > MPI_Wait at comm.cpp:12", 40, "Comm::reverse > MPI_Wait at comm.cpp:12"],
    ["push [{/src/push.F90} {12,1}]", 30, "push"],
    ["MPI_Allreduce", 10, "…Allreduce"],
  ];
  for (const [name, most, short] of cases) assert.equal(shorten(name, most), short);
  for (const name of [...cases.map(([name]) => name), "f(é", "::::::::", "<<<)))", "𝛼".repeat(40), "a > ".repeat(40)]) {
    for (let most = 1; most < 50; most++) assert.ok([...shorten(name, most)].length <= most, `${name} in ${most}`);
  }
  const runs = ["one", "two"].map((run) => `/scratch/${run}/a/very/long/way/down/traces.otf2`);
  assert.deepEqual(shortenApart(runs, 26), ["…/down/traces.otf2 [one]", "…/down/traces.otf2 [two]"]);
  const waits = Array.from({ length: 5000 }, (_, line) => `OpenACC wait [{/src/push.F90} {${line},${line}}]`);
  const apart = shortenApart(["OpenACC wait", ...waits]);
  assert.deepEqual(apart, ["OpenACC wait", ...waits.map((_, line) => `OpenACC wait [${line}]`)]);
  assert.deepEqual(shortenApart(["solve", "heat::a_long_namespace::solve(int)"], 14), ["solve", "solve [heat]"]);
  assert.doesNotMatch(shortenApart(waits.slice(10, 12), 9).join(), /\[…\]/);
});

test("the frame keeps the reader's place, fits a narrow window, and says what it cannot show", async () => {
  const name = (index) => `a_library::${"a_namespace::".repeat(14)}Solver::step_${index}(int, double)`;
  const calls = Array.from({ length: 60 }, (_, at) => `12 ${at} S a "${name(at)}"\n13 ${at + 0.5} S a`);
  const path = trace(["0 P 0 Process", "2 S P Call", "6 0 a P 0 rank-0", ...calls]);
  await visit(browser, await serve([path, STENCIL]), async (page) => {
    const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
    const list = page.locator(".scroll", { hasText: "Solver::step_" }).last();
    await list.evaluate((element) => element.scrollTo(0, 150));
    await page.follow("Dark");
    assert.equal(await list.evaluate((element) => element.scrollTop), 150);
    assert.equal(await focused(), "Light");

    for (const width of [800, 420]) {
      await page.setViewportSize({ width, height: 800 });
      await page.settled();
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
      assert.ok((await page.locator("header").boundingBox()).height < 150);
      const cell = list.locator("td.wide").first();
      assert.match(await cell.textContent(), /Solver::step_\d+$/);
      assert.ok(await cell.evaluate((element) => element.scrollWidth <= element.clientWidth));
    }

    await page.evaluate(() => (location.hash = "page=matrix"));
    await page.settled();
    await page.shows(/“Messages” is not offered here: it needs a run with messages/, ".notice");
    const runs = page.getByLabel("Run", { exact: true });
    await runs.focus();
    await runs.selectOption("1");
    await page.settled();
    assert.equal(await focused(), "Run");
    await page.shows(/Communication matrix/, "h2");
  });
});

test("loading survives a dropped connection, and says when it has failed", async () =>
  visit(browser, await serve([STENCIL]), async (page) => {
    const drop = (question, times) =>
      page.evaluate(
        ([question, times]) => {
          const fetch = (globalThis.realFetch ??= globalThis.fetch);
          globalThis.fetch = (url) => (url.includes(question) && times-- > 0 ? Promise.reject(Error()) : fetch(url));
        },
        [question, times],
      );
    await drop("plotly", 99);
    await page.tab("Messages");
    await page.shows(/Loading failed/, ".error");
    await drop("plotly", 1);
    await page.follow("Try again");
    assert.equal((await page.traces())[0].type, "heatmap");
  }));
