export type Context = {
    awsRequestId: string;
    functionName: string;
    getRemainingTimeInMillis: () => number;
    clientContext?: object;
};
export type Entry = {
    message: string;
    /**
     * HIGH unless it is MEDIUM.
     */
    severity?: "HIGH" | "MEDIUM";
    errorCode?: string;
    /**
     * Defaults to the invocation's job.
     */
    jobId?: string;
};
export type NoWork = {
    sentinelRepeat: true;
    attemptId: string;
} | {
    sentinelRefused: true;
    success: false;
    error: string;
};
/**
 * Joins a handler to the SENTINEL whose work bucket is named by SENTINEL_WORK_BUCKET.
 * @template Event, Result
 * @template {Context} [C=Context]
 * @param {(event: Event, context: C, callback: (error?: unknown, result?: Result) => void) => Promise<Result> | Result | void} handler
 * @param {{jobField?: string}} [options] jobField is the event's top-level field that names its job, by default jobId.
 * @returns {(event: Event, context: C) => Promise<Result | NoWork>}
 */
export declare function wrap<Event, Result, C extends Context = Context>(handler: (event: Event, context: C, callback: (error?: unknown, result?: Result) => void) => Promise<Result> | Result | void, { jobField }?: {
    jobField?: string;
}): (event: Event, context: C) => Promise<Result | NoWork>;
/**
 * Reports a failure. It prints one line, which the forwarder ships, so it makes no call and cannot fail.
 * @param {Entry} entry
 */
export declare function shipLog(entry: Entry): void;
