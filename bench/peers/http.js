// HTTP client shared by all systems under test: `node:http` with HTTP/1.1 keep-alive.
import { Agent, request } from "node:http";
import { buffer } from "node:stream/consumers";

const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 });

/** Resolves with the response when its headers arrive. Rejects if the status code is 300 or higher. */
export function openResponse(url, { method = "POST", headers, body } = {}) {
  return new Promise((resolve, reject) => {
    request(url, { agent, method, headers }, (response) => {
      if (response.statusCode < 300) resolve(response);
      else
        buffer(response).then((errorBody) =>
          reject(new Error(`${method} ${url}: ${response.statusCode} ${errorBody}`)),
        );
    })
      .on("error", reject)
      .end(body);
  });
}

/** Sends a request and resolves with the complete response body. */
export async function fetchBody(url, options) {
  const response = await openResponse(url, options);
  const chunks = [];
  return new Promise((resolve, reject) => {
    response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
    response.on("end", () => resolve(Buffer.concat(chunks)));
  });
}

/** Calls `listener` with each `separator`-terminated record of `response`. Returns a function that disconnects. */
export function readRecords(response, separator, listener) {
  let incompleteRecord = "";
  response.setEncoding("utf8").on("data", (chunk) => {
    const records = (incompleteRecord + chunk).split(separator);
    incompleteRecord = records.pop();
    for (const record of records) listener(record);
  });
  return () => response.destroy();
}
