import { fetchBody, openResponse, readRecords } from "../http.js";

const headers = { "content-type": "application/json" };

export function connectClient(url) {
  const readAll = async (session) =>
    JSON.parse(await fetchBody(`${url}/${session}?offset=-1`, { method: "GET" }));
  return {
    begin: (session) => fetchBody(`${url}/${session}`, { method: "PUT", headers }),
    send: (session, id, text) =>
      fetchBody(`${url}/${session}`, { headers, body: JSON.stringify({ id, text }) }),
    accepted: async (session) => (await readAll(session)).map(({ text }) => text),
    async follow(session, onText) {
      const response = await openResponse(`${url}/${session}?offset=-1&live=sse`, { method: "GET" });
      const dataPrefix = "event: data\ndata:";
      return readRecords(response, "\n\n", (record) => {
        if (record.startsWith(dataPrefix))
          for (const { text } of JSON.parse(record.slice(dataPrefix.length))) onText(text);
      });
    },
    async replay(session, onText) {
      for (const { text } of await readAll(session)) onText(text);
    },
  };
}
