// Checked by tsc and bundled as CommonJS by sentinel.test.mjs, as a TypeScript worker would be.

import type { Context, Handler } from "aws-lambda";
import { shipLog, wrap } from "../sentinel.mjs";

type Order = { orderId: string };

export const handler: Handler<Order> = wrap(
  async (order: Order, context: Context) => {
    shipLog({ severity: "MEDIUM", message: `no chart in ${context.functionName}` });
    return { shipped: order.orderId };
  },
  { jobField: "orderId" },
);

declare const existing: Handler<Order, { statusCode: number }>;
export const wrapExisting = (): Handler<Order> => wrap(existing);

// @ts-expect-error There is no such severity.
export const misuse = () => shipLog({ severity: "LOW", message: "" });
