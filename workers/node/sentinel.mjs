// Joins a Node Lambda to SENTINEL:
//
//   export const handler = wrap(async (event) => { ... });
//
// It saves each input so that a failure can be re-run, records how each run ended, and does the
// work of a re-run at most once. An ordinary invocation never fails for its sake.
// The layout of the bucket is that of pkg/ledger.

import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

/**
 * The part of Lambda's context that the kit reads.
 * @typedef {object} Context
 * @property {string} awsRequestId
 * @property {string} functionName
 * @property {() => number} getRemainingTimeInMillis
 * @property {object} [clientContext]
 */

/**
 * A failure that a worker reports by itself.
 * @typedef {object} Entry
 * @property {string} message
 * @property {"HIGH" | "MEDIUM"} [severity] HIGH unless it is MEDIUM.
 * @property {string} [errorCode]
 * @property {string} [jobId] Defaults to the invocation's job.
 */

/**
 * The answer to a re-run by SENTINEL that did no work. No other caller ever gets one.
 * @typedef {{sentinelRepeat: true, attemptId: string} | {sentinelRefused: true, success: false, error: string}} NoWork
 */

const ORDINARY_PATIENCE_MS = 1000;
const RERUN_PATIENCE_MS = 5000;
const MAX_MESSAGE_BYTES = 2000;
const NAME = /^[A-Za-z0-9_][A-Za-z0-9_.:@=+-]{0,127}$/;

/** @type {AsyncLocalStorage<{requestId: string, jobId: string}>} */
const current = new AsyncLocalStorage();
/** @type {S3Client | undefined} */
let client;

/**
 * Joins a handler to the SENTINEL whose work bucket is named by SENTINEL_WORK_BUCKET.
 * @template Event, Result
 * @template {Context} [C=Context]
 * @param {(event: Event, context: C, callback: (error?: unknown, result?: Result) => void) => Promise<Result> | Result | void} handler
 * @param {{jobField?: string}} [options] jobField is the event's top-level field that names its job, by default jobId.
 * @returns {(event: Event, context: C) => Promise<Result | NoWork>}
 */
export function wrap(handler, { jobField = "jobId" } = {}) {
  /** @type {(event: Event, context: C) => Promise<Result>} */
  const work = (event, context) =>
    new Promise((resolve, reject) => {
      const returned = handler(event, context, (error, result) =>
        error ? reject(error) : resolve(/** @type {Result} */ (result)),
      );
      const usesCallback = handler.length > 2 && typeof field(returned, "then") !== "function";
      if (!usesCallback) Promise.resolve(/** @type {Result} */ (returned)).then(resolve, reject);
    });

  return async (event, context) => {
    if (!context?.awsRequestId || !context.getRemainingTimeInMillis) return work(event, context);
    const invocation = new Invocation(event, context, jobField);
    const noWork = await invocation.claim();
    if (noWork) return noWork;
    await invocation.begin();
    let result;
    try {
      result = await current.run(invocation.run, work, event, context);
    } catch (error) {
      await invocation.finish(describe(error));
      throw error;
    }
    await invocation.finish(judge(result, Boolean(invocation.run.attemptId)));
    return result;
  };
}

/**
 * Reports a failure. It prints one line, which the forwarder ships, so it makes no call and cannot fail.
 * @param {Entry} entry
 */
export function shipLog(entry) {
  const { requestId = "", jobId = "" } = current.getStore() ?? {};
  print({
    sentinel: "log",
    requestId,
    jobId: text(entry?.jobId) || jobId,
    severity: entry?.severity === "MEDIUM" ? "MEDIUM" : "HIGH",
    message: shorten(describe(entry?.message ?? "")),
    errorCode: typeof entry?.errorCode === "number" ? String(entry.errorCode) : text(entry?.errorCode) || undefined,
  });
}

class Invocation {
  inputSaved = false;
  /** @type {string | undefined} */
  begunETag;

  /** @param {unknown} event @param {Context} context @param {string} jobField */
  constructor(event, context, jobField) {
    this.context = context;
    this.bucket = process.env.SENTINEL_WORK_BUCKET;
    // Taken now, since the handler may change the event.
    this.input = JSON.stringify(event) ?? "null";
    const digest = createHash("sha256").update(this.input).digest("hex").slice(0, 24);
    const now = Date.now();
    this.run = {
      state: "running",
      requestId: context.awsRequestId,
      jobId: jobName(field(event, jobField)) ?? `input-${digest}`,
      digest,
      attemptId: text(field(field(context.clientContext, "custom"), "sentinelAttemptId")) || undefined,
      byKit: true,
      startedAt: new Date(now),
      deadline: new Date(now + context.getRemainingTimeInMillis()),
    };
    this.inputKey = `inputs/${context.functionName}/${this.run.requestId}`;
    this.runKey = `runs/${context.functionName}/${this.run.jobId}/${digest}`;
    this.receiptKey = `receipts/${context.functionName}/${this.run.attemptId}`;
  }

  /** @returns {Promise<NoWork | undefined>} the reply of a re-run that must not do the work */
  async claim() {
    const { attemptId } = this.run;
    if (!attemptId) return undefined;
    try {
      if (!this.bucket) throw new Error("SENTINEL_WORK_BUCKET is not set");
      if (!NAME.test(attemptId)) throw new Error("the attempt id is not a name");
      if (await this.bounded((signal) => this.takeReceipt(signal))) return undefined;
      this.print("repeat");
      return { sentinelRepeat: true, attemptId };
    } catch (error) {
      this.print("refused", { reason: reason(error) });
      const refusal = `the worker refused the re-run because it could not claim a receipt: ${reason(error)}`;
      return { sentinelRefused: true, success: false, error: refusal };
    }
  }

  /** @param {AbortSignal} abortSignal */
  async takeReceipt(abortSignal) {
    if (await this.put(abortSignal, this.receiptKey, JSON.stringify(this.run), { "if-none-match": "*" })) return true;
    // After a lost reply, the SDK's second try collides with its own first.
    const { Body } = await s3().send(new GetObjectCommand({ Bucket: this.bucket, Key: this.receiptKey }), { abortSignal });
    const holder = JSON.parse((await Body?.transformToString()) ?? "");
    return holder.requestId === this.run.requestId && holder.state === "running";
  }

  // The writes are awaited, since a worker that is killed leaves no later chance to make them.
  async begin() {
    this.print("start", { input: this.run.digest });
    await this.write((signal) => [
      this.saveInput(signal),
      this.put(signal, this.runKey, JSON.stringify(this.run)).then((written) => (this.begunETag = written?.ETag)),
    ]);
  }

  /** @param {string | undefined} failure */
  async finish(failure) {
    const ok = failure === undefined;
    const message = ok ? undefined : shorten(failure);
    const record = JSON.stringify({ ...this.run, state: ok ? "succeeded" : "failed", finishedAt: new Date(), message });
    await this.write((signal) => [
      // A success always stands; a failure yields to whatever an overlapping run has written since.
      this.put(signal, this.runKey, record, !ok && this.begunETag ? { "if-match": this.begunETag } : {}),
      !ok && !this.inputSaved && this.saveInput(signal),
      this.run.attemptId && this.put(signal, this.receiptKey, record),
    ]);
    // The line comes last, so that whoever acts on it finds the records up to date.
    this.print("end", { ok, message });
  }

  /** @param {AbortSignal} signal */
  async saveInput(signal) {
    await this.put(signal, this.inputKey, this.input, { "x-amz-meta-job": this.run.jobId });
    this.inputSaved = true;
  }

  /**
   * Makes the writes side by side. Their failure is logged and changes nothing else.
   * @param {(signal: AbortSignal) => unknown[]} writes
   */
  async write(writes) {
    if (!this.bucket) return;
    try {
      const outcomes = await this.bounded((signal) => Promise.allSettled(writes(signal)));
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    } catch (error) {
      this.print("unsaved", { reason: reason(error) });
    }
  }

  /**
   * Leaves the worker at least three quarters of the time that it has left.
   * @template T
   * @param {(signal: AbortSignal) => Promise<T>} calls
   * @returns {Promise<T>}
   */
  bounded(calls) {
    const patience = this.run.attemptId ? RERUN_PATIENCE_MS : ORDINARY_PATIENCE_MS;
    const abort = new AbortController();
    return new Promise((resolve, reject) => {
      // The SDK heeds no signal while it finds credentials or backs off, so it is not waited for.
      const giveUp = () => {
        reject(new Error("S3 was slow"));
        abort.abort();
      };
      const timer = setTimeout(giveUp, Math.min(patience, this.context.getRemainingTimeInMillis() / 4));
      calls(abort.signal).then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }

  /**
   * Resolves to nothing if a condition among the headers does not hold.
   * @param {AbortSignal} abortSignal @param {string} Key @param {string} Body @param {Record<string, string>} headers
   */
  async put(abortSignal, Key, Body, headers = {}) {
    const command = new PutObjectCommand({ Bucket: this.bucket, Key, Body });
    // SDKs from before late 2024 silently drop IfNoneMatch and IfMatch, which would let a repeat do the work.
    command.middlewareStack.add(
      (next) => (args) => {
        Object.assign(/** @type {{headers: object}} */ (args.request).headers, headers);
        return next(args);
      },
      { step: "build" },
    );
    try {
      return await s3().send(command, { abortSignal });
    } catch (error) {
      if (field(error, "name") === "PreconditionFailed") return undefined;
      throw error;
    }
  }

  /** @param {string} sentinel @param {object} [details] */
  print(sentinel, details) {
    print({ sentinel, requestId: this.run.requestId, jobId: this.run.jobId, ...details });
  }
}

function s3() {
  return (client ??= new S3Client({}));
}

/** @param {object} line */
function print(line) {
  console.log(JSON.stringify(line));
}

/**
 * Returns why a result is a failure, or nothing. It is ledger.Judge.
 * @param {unknown} result
 * @param {boolean} rerun
 */
function judge(result, rerun) {
  let top;
  try {
    top = JSON.parse(JSON.stringify(result) ?? "null");
  } catch (error) {
    return describe(error); // Lambda will fail on it in the same way.
  }
  const sent = field(top, "body");
  const body = typeof sent === "string" ? parsed(sent) : sent;
  const code = field(top, "statusCode");
  const refused = typeof code !== "object" && (rerun ? /^[4-9]\d\d$/ : /^[5-9]\d\d$/).test(String(code));
  if (!refused && field(top, "success") !== false && field(body, "success") !== false) return undefined;
  const structured = typeof body === "object" && body !== null && !Array.isArray(body);
  return errorText(body) || errorText(top) || (!structured && text(sent)) || (refused ? `status ${code}` : "success is false");
}

/** @param {unknown} value */
function errorText(value) {
  const error = field(value, "error");
  return text(error) || text(field(error, "message")) || text(field(value, "errorMessage")) || text(field(value, "message"));
}

/** Anything can be thrown, even a value that refuses to be a string. @param {unknown} error */
function describe(error) {
  try {
    return text(field(error, "message")) || String(error);
  } catch {
    return "a value that cannot be printed was thrown";
  }
}

/** Is terse, so that the kit's trouble with S3 does not read like the worker's own. @param {unknown} error */
function reason(error) {
  return (field(error, "$fault") && text(field(error, "name"))) || shorten(describe(error));
}

/** Cuts between words, since redaction would not recognise half a secret. @param {string} message */
function shorten(message) {
  const bytes = Buffer.from(message);
  if (bytes.length <= MAX_MESSAGE_BYTES) return message;
  const head = bytes.subarray(0, MAX_MESSAGE_BYTES - 3).toString();
  return `${head.slice(0, Math.max(...[...' \t\n"'].map((gap) => head.lastIndexOf(gap))) + 1)}...`;
}

/** @param {unknown} value */
function jobName(value) {
  if (typeof value === "number") return /^\d{1,15}$/.test(String(value)) ? String(value) : undefined;
  return typeof value === "string" && NAME.test(value) ? value : undefined;
}

/** @param {string} json @returns {unknown} */
function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** @param {unknown} value @param {string} name @returns {unknown} */
function field(value, name) {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}

/** @param {unknown} value */
function text(value) {
  return typeof value === "string" ? value : "";
}
