// A client for the streaming Chat Completions API.

/**
 * Creates a function that sends a conversation to the model. When the provider accepts the request, it resolves with
 * an async iterable of `{ text }` deltas and then one `{ finishReason, usage }`. If the provider rejects the request,
 * the error has the HTTP `status`.
 */
export function createModel({ url, name }) {
  return async (conversation, signal) => {
    const messages = conversation.map(({ role, texts }) => ({
      role,
      content: texts.map((text) => ({ type: "text", text })),
    }));
    const response = await fetch(`${url}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ model: name, stream: true, stream_options: { include_usage: true }, messages }),
      signal,
    });
    if (response.ok) return readResponseParts(response.body);
    await response.body?.cancel();
    throw Object.assign(new Error(`The provider rejected the request with status ${response.status}.`), {
      status: response.status,
    });
  };
}

async function* readResponseParts(body) {
  let finishReason;
  let usage;
  let text = "";
  for await (const line of readLines(body)) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") break;
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Error("The provider reported an error.");
    const choice = chunk.choices?.[0];
    finishReason ||= choice?.finish_reason;
    if (chunk.usage)
      usage = { inputTokens: chunk.usage.prompt_tokens, outputTokens: chunk.usage.completion_tokens };
    text += choice?.delta?.content ?? "";
    // EVENT-8: buffer a trailing high surrogate until its low surrogate arrives.
    if (text && !/[\ud800-\udbff]$/.test(text)) {
      yield { text };
      text = "";
    }
  }
  if (!finishReason) throw new Error("The response ended without a finish_reason."); // FAIL-1
  yield { finishReason, usage };
}

async function* readLines(body) {
  let partialLine = "";
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    yield* lines;
  }
}
