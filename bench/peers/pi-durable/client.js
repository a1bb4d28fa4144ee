import { fetchBody, openResponse, readRecords } from "../http.js";

export function connectClient(url) {
  const postRequest = (sendRequest, name, fields) =>
    sendRequest(`${url}/${name}`, { body: JSON.stringify(fields) });
  return {
    begin: (session) => postRequest(fetchBody, "begin", { session }),
    send: (session, id, text) => postRequest(fetchBody, "send", { session, id, text }),
    accepted: async (session) => JSON.parse(await postRequest(fetchBody, "accepted", { session })),
    follow: async (session, onText) =>
      readRecords(await postRequest(openResponse, "follow", { session }), "\n", (line) =>
        onText(JSON.parse(line)),
      ),
  };
}
