// Runs Perfetto's engine, a web worker, from the folder that the argument names. Requests come on standard input,
// and replies go to standard output.
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { runInNewContext } from "node:vm";

/** @param {string} address */
const load = (address) => readFileSync(join(process.argv[2], basename(address)));

/** The engine fetches its WebAssembly with this. */
class XMLHttpRequest {
  /**
   * @param {string} _method
   * @param {string} address
   */
  open(_method, address) {
    this.response = load(address);
  }
  send() {}
}

const worker = {
  WorkerGlobalScope: Object,
  location: { href: "file:///" },
  console: new console.Console(process.stderr),
  ...{ XMLHttpRequest, Uint8Array, TextDecoder, URL, crypto, performance, setTimeout },
};
worker.self = worker;
runInNewContext(load("engine_bundle.js").toString(), worker);
// The engine finishes starting once this turn has ended.
await new Promise(setImmediate);

const port = { postMessage: (/** @type {Uint8Array} */ reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
port.onmessage({ data: await buffer(process.stdin) });
