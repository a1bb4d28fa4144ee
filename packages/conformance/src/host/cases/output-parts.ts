import { parseJson } from "../../provider/formats/json.js";
import type { FormatName, ModelRequest } from "../../provider/index.js";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectThat } from "../kit/expect.js";
import { SkipError } from "../kit/skip.js";
import { expectFileBytes } from "./files.js";
import { createSampleFile } from "./sample-files.js";

const source = { url: "https://example.com/report?a=1&b=2", title: "A <report> é" };

/** Sends a citation of `source` for the response's first block, which must be open text. */
const sendCitationByFormat: Record<FormatName, (request: ModelRequest) => unknown> = {
  anthropic(request) {
    const citation = {
      type: "web_search_result_location",
      ...source,
      cited_text: "A quote.",
      encrypted_index: "index",
    };
    request.sendEvent(
      { type: "content_block_delta", index: 0, delta: { type: "citations_delta", citation } },
      "content_block_delta",
    );
  },
  "openai-chat"(request) {
    const annotations = [{ type: "url_citation", url_citation: { ...source, start_index: 0, end_index: 1 } }];
    request.sendEvent({ object: "chat.completion.chunk", choices: [{ index: 0, delta: { annotations } }] });
  },
  "openai-responses"(request) {
    const type = "response.output_text.annotation.added";
    const annotation = { type: "url_citation", ...source, start_index: 0, end_index: 1 };
    request.sendEvent({ type, output_index: 0, content_index: 0, annotation_index: 0, annotation }, type);
  },
  gemini(request) {
    const groundingMetadata = { groundingChunks: [{ web: { uri: source.url, title: source.title } }] };
    request.sendEvent({
      candidates: [{ index: 0, content: { role: "model", parts: [] }, groundingMetadata }],
    });
  },
};

/** Skips the case if `value` is falsy. No feature declares output parts, so support is detected at run time. */
function skipUnlessReported(value: unknown, description: string): asserts value {
  if (!value) throw new SkipError("not_applicable", `The agent reports no ${description}.`);
}

/** Sources, generated files, structured tool output and tool progress. */
export const outputPartCases: HostCase[] = [
  defineCase("part/source", { covers: ["PART-1"] }, async ({ session }) => {
    const { answer } = await session.start();
    sendCitationByFormat[answer.request.format](answer.request);
    answer.streamToken();
    await session.runUntilIdle();
    const [event] = session.log.getEvents("source");
    skipUnlessReported(event, "source for the provider's citation");
    expectEqual({ url: event.value.url, title: event.value.title }, source, "the source");
    const { transcript } = await session.takeSnapshot();
    expectThat(
      transcript.some(
        ({ entry }) => entry.case === "step" && entry.value.parts.some(({ part }) => part.case === "source"),
      ),
      "the source among the step's parts in a snapshot",
      "no source part",
    );
  }),

  defineCase("part/file", { covers: ["PART-2"] }, async ({ host, session }) => {
    const { answer } = await session.start();
    const { mediaType, data } = createSampleFile("image/png");
    // Only Gemini's format can return a file without a provider-side tool.
    const sendsFile = answer.request.format === "gemini";
    const parts = [{ inlineData: { mimeType: mediaType, data: Buffer.from(data).toString("base64") } }];
    if (sendsFile)
      answer.request.sendEvent({ candidates: [{ index: 0, content: { role: "model", parts } }] });
    await session.runUntilIdle();
    const file = session.log.getEvents("file")[0]?.value;
    skipUnlessReported(file, "generated file");
    const response = await host.sessions.getFile({ sessionId: session.id, fileId: file.id });
    expectEqual(
      [file.size, file.data.length],
      [response.data.length, 0],
      "the size and the inline bytes of the file event",
    );
    if (sendsFile) await expectFileBytes(host, session.id, file.id, data);
  }),

  defineCase(
    "part/structured-output",
    { covers: ["PART-3"], needs: ["tools"] },
    async ({ session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      const structuredContent = { internalRowId: "row-for-clients-only" };
      tool.run?.release(tool.output.token, structuredContent);
      await session.runUntilIdle();
      const { structuredOutput, output = "" } = session.log.getEvents("toolResult")[0]?.value ?? {};
      skipUnlessReported(structuredOutput, "structured_output");
      expectEqual(parseJson(structuredOutput), structuredContent, "structured_output");
      await session.runTurn();
      // A harness may copy the structured output into `output`, the only result field that is sent to the model.
      const countCopies = (text: string) => text.split(structuredContent.internalRowId).length - 1;
      const exchange = model.exchanges.find(
        ({ request }) => countCopies(request.raw.body) > countCopies(output),
      );
      expectThat(
        !exchange,
        "no model request with structured output that the result's output lacks",
        exchange?.describe(),
      );
    },
  ),

  defineCase("part/tool-progress", { covers: ["PART-4"], needs: ["tools"] }, async ({ host, session }) => {
    const { tool } = await session.startTurnHeldInTool();
    const progress = { progress: 1, total: 4, message: "Indexing" };
    // Run a turn in another session as a barrier, so that the tool result does not supersede the progress event.
    if (tool.run?.reportProgress(progress)) await (await host.openSession()).runTurn();
    await session.runUntilIdle();
    const reportedProgress = session.log
      .getEvents("toolProgress")
      .find(({ value }) => value.message === progress.message)?.value;
    skipUnlessReported(reportedProgress, "tool_progress for the tool's notification");
    expectEqual(
      [reportedProgress.progress, reportedProgress.total],
      [progress.progress, progress.total],
      "the progress and the total",
    );
  }),
];
