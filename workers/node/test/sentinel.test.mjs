// What is particular to JavaScript. The contract that both kits keep is tested in pkg/worker.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { shipLog, wrap } from "../sentinel.mjs";

delete process.env.SENTINEL_WORK_BUCKET;
const context = { awsRequestId: "req-1", functionName: "render", getRemainingTimeInMillis: () => 3000 };

function printed(t) {
  const log = t.mock.method(console, "log", () => {});
  return () => log.mock.calls.map((call) => JSON.parse(call.arguments[0]));
}

test("whatever is thrown is thrown on as it is", async (t) => {
  const lines = printed(t);
  for (const thrown of [new TypeError("bad"), "text", null, undefined, Object.create(null)]) {
    const handler = wrap(() => {
      throw thrown;
    });
    await assert.rejects(handler({}, context), (error) => error === thrown);
    assert.equal(lines().at(-1).ok, false);
  }
});

test("a handler may answer through its callback", async (t) => {
  const lines = printed(t);
  const answer = (...args) => wrap((_event, _context, callback) => void setImmediate(callback, ...args))({}, context);
  assert.equal(await answer(null, "done"), "done");
  await assert.rejects(answer(new Error("late")), /late/);
  assert.equal(lines().at(-1).message, "late");
});

test("a result that Lambda cannot send is returned and counts as a failure", async (t) => {
  const lines = printed(t);
  assert.deepEqual(await wrap(async () => ({ size: 1n }))({}, context), { size: 1n });
  assert.equal(lines().at(-1).ok, false);
});

test("outside Lambda the handler just runs", async (t) => {
  const lines = printed(t);
  assert.equal(await wrap(async (event) => event.n + 1)({ n: 1 }), 2);
  assert.deepEqual(lines(), []);
});

test("shipLog takes anything", (t) => {
  const lines = printed(t);
  shipLog(undefined);
  shipLog({ message: new Error("disk full"), errorCode: 28 });
  assert.deepEqual(lines()[1], { sentinel: "log", requestId: "", jobId: "", severity: "HIGH", message: "disk full", errorCode: "28" });
});

test("a TypeScript worker runs from a CommonJS bundle", async (t) => {
  const entry = fileURLToPath(new URL("usage.mts", import.meta.url));
  const bundle = await build({ entryPoints: [entry], bundle: true, write: false, platform: "node", format: "cjs", external: ["@aws-sdk/*"] });
  const module = { exports: {} };
  new Function("module", "require", bundle.outputFiles[0].text)(module, createRequire(import.meta.url));

  const lines = printed(t);
  assert.deepEqual(await module.exports.handler({ orderId: "o-7" }, context), { shipped: "o-7" });
  assert.deepEqual(lines().map((line) => `${line.sentinel} ${line.jobId}`), ["start o-7", "log o-7", "end o-7"]);
});
