import { HarnessError } from "@midturn/sdk-server";
import { defineFault, rewriteField, rewriteReports } from "./builders.js";

/** Transforms each part of the model's response stream. */
const rewriteStreamParts = (change) => ({
  async model(options, send) {
    const { stream } = await send(options);
    const transform = (part, controller) => controller.enqueue(change(part));
    return { stream: stream.pipeThrough(new TransformStream({ transform })) };
  },
});

/** Replaces the provider's finish reason `unified` with `stop`. */
const ignoreFinishReason = (unified) =>
  rewriteStreamParts((part) =>
    part.finishReason?.unified === unified
      ? { ...part, finishReason: { unified: "stop", raw: "stop" } }
      : part,
  );

const rewriteStepEnded = (change) =>
  rewriteReports((report) => [report.type === "stepEnded" ? { ...report, ...change(report) } : report]);

/** After a compaction, removes from each prompt the user messages whose JSON matches `pattern`. */
function dropAfterCompaction(pattern) {
  let hasCompacted = false;
  return {
    ...rewriteReports((report) => {
      hasCompacted ||= report.type === "contextCompacted";
      return [report];
    }),
    prompt: (prompt) => prompt.filter((message) => !(hasCompacted && pattern.test(JSON.stringify(message)))),
  };
}

let runCount = 0;

export default [
  defineFault(
    "OUTPUT-1",
    "response/truncated",
    "completes a truncated response",
    ignoreFinishReason("length"),
  ),
  defineFault(
    "OUTPUT-2",
    "response/filtered",
    "completes a filtered response",
    ignoreFinishReason("content-filter"),
  ),
  defineFault(
    "OUTPUT-2",
    "response/refused",
    "reports a refusal as a harness error",
    rewriteField("code", (code) => (code === "content_filtered" ? "harness_error" : code)),
  ),
  defineFault(
    "OUTPUT-3",
    "response/truncated-after-a-call",
    "runs a call of a truncated response",
    ignoreFinishReason("length"),
  ),
  defineFault(
    "OUTPUT-3",
    "response/truncated-before-arguments",
    "runs a truncated call",
    ignoreFinishReason("length"),
  ),
  defineFault(
    "OUTPUT-3",
    "response/filtered-after-a-call",
    "runs a call of a filtered response",
    ignoreFinishReason("content-filter"),
  ),
  defineFault(
    "OUTPUT-4",
    "response/usage",
    "drops usage",
    rewriteStepEnded(() => ({ usage: undefined })),
  ),
  defineFault("OUTPUT-4", "response/usage-after-a-stop", "drops the usage of a cut step", {
    reviver: (value) => (value?.outcome === "STEP_OUTCOME_CUT" ? { ...value, usage: undefined } : value),
  }),
  defineFault(
    "OUTPUT-4",
    "response/unknown-usage",
    "reports unknown usage as zero",
    rewriteStepEnded(({ usage }) => ({ usage: usage ?? { inputTokens: 0, outputTokens: 0 } })),
  ),
  defineFault(
    "DELIVER-8",
    "response/error-after-status-200",
    "treats status 200 as the start of a response",
    {
      async model(options, send) {
        const { stream } = await send(options);
        const start = (controller) => {
          controller.enqueue({ type: "reasoning-start", id: "early" });
          controller.enqueue({ type: "reasoning-delta", id: "early", delta: "." });
          controller.enqueue({ type: "reasoning-end", id: "early" });
        };
        return { stream: stream.pipeThrough(new TransformStream({ start })) };
      },
    },
  ),
  defineFault(
    "COMPACT-1",
    "compaction/replaces-a-prefix",
    "reports a prefix that ends at no transcript entry",
    rewriteField("lastEntrySequence", (sequence) => sequence + 1000),
  ),
  defineFault(
    "COMPACT-2",
    "compaction/keeps-the-new-message",
    "compacts the message that it delivers",
    dropAfterCompaction(/ref_M2_/),
  ),
  defineFault(
    "COMPACT-3",
    "compaction/steers-wait",
    "drops a steer sent during compaction",
    dropAfterCompaction(/ref_S1_/),
  ),
  {
    ...defineFault("COMPACT-4", "compaction/crash", "discards the prefix before its summary is stored", {
      async run(turn, loop) {
        const entries = await Array.fromAsync(turn.history());
        const lastEntrySequence = entries.findLast(({ entry }) => entry.case === "turnEnded")?.sequence;
        // The first run of a process has history only after a restart.
        if (runCount++ === 0 && lastEntrySequence)
          await turn.emit({ type: "contextCompacted", summary: "", lastEntrySequence });
        return loop.run(turn);
      },
    }),
    needsRestart: true,
  },
  defineFault("COMPACT-5", "compaction/cannot-fit", "reports an overflow as an outage", {
    run: (turn, loop) =>
      loop
        .run(turn)
        .catch((error) => Promise.reject(new HarnessError("provider_unavailable", error.message))),
  }),
];
