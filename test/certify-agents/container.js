// A minimal container that sends only the prompt to the model at OPENAI_BASE_URL. It listens on the port in argv[2].
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

if (process.env.USER_SECRET) throw new Error("The container inherited the user's environment.");

createServer(async (request, response) => {
  const { prompt } = await json(request);
  const body = JSON.stringify({ model: "any", messages: [{ role: "user", content: prompt }] });
  const completion = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body });
  const text = (await completion.json()).choices?.[0].message.content ?? "";
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end([{ text }, { outcome: {} }].map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
}).listen(process.argv[2], "127.0.0.1");
