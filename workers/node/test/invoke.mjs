// Plays the Lambda runtime for a wrapped test worker. Each line of standard input is one invocation,
//
//   {"function", "requestId", "timeoutMs", "event", "custom", "bucket", "jobField", "does"}
//
// and is answered by one line, {"payload", "functionError", "logs", "worked"}. "does" is what the
// worker does: {"ships": entry, "throws": message, "returns": value}. internal/nodeworker drives it.

import { createInterface } from "node:readline";
import { format } from "node:util";
import { shipLog, wrap } from "../sentinel.mjs";

for await (const line of createInterface({ input: process.stdin })) {
  process.stdout.write(`${JSON.stringify(await invoke(JSON.parse(line)))}\n`);
}

async function invoke({ function: functionName, requestId, timeoutMs, event, custom, bucket, jobField, does }) {
  const logs = [`START RequestId: ${requestId} Version: $LATEST\n`];
  for (const [method, level] of Object.entries({ log: "INFO", info: "INFO", warn: "WARN", error: "ERROR" })) {
    console[method] = (...args) => logs.push(`${new Date().toISOString()}\t${requestId}\t${level}\t${format(...args)}\n`);
  }
  process.env.SENTINEL_WORK_BUCKET = bucket;

  let worked = false;
  const worker = async () => {
    worked = true;
    await new Promise(setImmediate);
    if (does.ships) shipLog(does.ships);
    if (does.throws) throw new Error(does.throws);
    return does.returns;
  };

  const started = Date.now();
  const context = {
    awsRequestId: requestId,
    functionName,
    clientContext: custom ? { custom } : undefined,
    getRemainingTimeInMillis: () => started + timeoutMs - Date.now(),
  };
  let payload, functionError;
  try {
    payload = (await wrap(worker, { jobField })(event, context)) ?? null;
  } catch (error) {
    const [errorType, errorMessage, stack] = [error.name, error.message, error.stack.split("\n")];
    console.error("Invoke Error", `\t${JSON.stringify({ errorType, errorMessage, stack })}`);
    [payload, functionError] = [{ errorType, errorMessage, trace: stack }, "Unhandled"];
  }
  const ms = Date.now() - started;
  logs.push(
    `END RequestId: ${requestId}\n`,
    `REPORT RequestId: ${requestId}\tDuration: ${ms}.00 ms\tBilled Duration: ${ms} ms\tMemory Size: 1024 MB\t` +
      `Max Memory Used: ${Math.ceil(process.memoryUsage.rss() / 2 ** 20)} MB\t\n`,
  );
  return { payload, functionError, logs, worked };
}
