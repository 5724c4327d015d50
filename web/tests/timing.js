// For benchmarks/view.py: prints the seconds from starting `ranklens view RUN` until the page shows its findings.
import { launch, serve } from "./browser.js";

const browser = await launch();
const page = await browser.newPage();
const began = performance.now();
const { address, stop } = await serve(process.argv.slice(2));
await page.goto(address);
await page.locator(".findings").first().waitFor({ timeout: 600_000 });
console.log((performance.now() - began) / 1000);
stop();
await browser.close();
