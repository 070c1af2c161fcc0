// The least that a runtime can do: ask for the first event. Lambda's own Node runtime loads more.
import { get } from "node:http";

export function serve(clients) {
  get(`http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/next`, () => console.log(clients));
}
