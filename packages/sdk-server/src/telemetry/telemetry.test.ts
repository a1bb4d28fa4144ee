import { join } from "node:path";
import { Mode } from "@midturn/protocol";
import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { expect, it, onTestFinished } from "vitest";
import { openSqliteStore } from "../index.js";
import { createMockHarness } from "../testing/mock-harness.js";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { createTextPart, getRefusal, startHost } from "../testing/test-host.js";
import { createTelemetry } from "./telemetry.js";

function registerSdk() {
  const spanExporter = new InMemorySpanExporter();
  const metricExporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const meterProvider = new MeterProvider({
    readers: [new PeriodicExportingMetricReader({ exporter: metricExporter })],
  });
  trace.setGlobalTracerProvider(
    new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter: spanExporter })] }),
  );
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  metrics.setGlobalMeterProvider(meterProvider);
  onTestFinished(async () => {
    await meterProvider.shutdown();
    for (const api of [trace, metrics, context, propagation]) api.disable();
  });
  return {
    getSpans: (name = "") => spanExporter.getFinishedSpans().filter((span) => span.name.endsWith(name)),
    async collectDataPoints(name) {
      await meterProvider.forceFlush();
      const exportedMetrics = metricExporter.getMetrics().at(-1).scopeMetrics[0].metrics;
      return (
        exportedMetrics.find(({ descriptor }) => descriptor.name === `midturn.${name}`)?.dataPoints ?? []
      );
    },
  };
}

it("does nothing without an SDK", () => {
  expect(createTelemetry()).toBeUndefined();
});

it("propagates a caller's trace to the call, turn, step and harness spans, without message content", async () => {
  const sdk = registerSdk();
  const mockHarness = createMockHarness();
  function run(turn) {
    trace.getTracer("harness").startSpan("model").end();
    return mockHarness.run(turn);
  }
  const host = await startHost({ harness: { ...mockHarness, run } });
  await host.send("first");
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const request = {
    sessionId: "s",
    messageId: "queued",
    mode: Mode.QUEUE,
    content: [createTextPart("Private text")],
  };
  await host.rpc.sendMessage(request, { headers: { traceparent: `00-${traceId}-${spanId}-01` } });
  const firstTurn = await mockHarness.next();
  await firstTurn.deliver();
  firstTurn.finish();

  const turn = await mockHarness.next();
  await turn.deliver();
  await host.send("steer");
  await turn.deliver(await turn.take());
  await turn.emit(
    { type: "stepStarted" },
    { type: "text", text: "Private answer" },
    { type: "stepEnded", usage: { outputTokens: 7 } },
  );
  turn.fail(new Error("Private cause"));
  await host.waitForEvent("turnEnded", 2);

  const [, call, steer] = sdk.getSpans("/SendMessage");
  const [turnSpan, step, model] = [
    sdk.getSpans("turn")[1],
    sdk.getSpans("step")[0],
    sdk.getSpans("model")[1],
  ];
  const createChildMatcher = (parent) => ({
    parentSpanContext: { traceId, spanId: parent.spanContext().spanId },
  });
  expect(call).toMatchObject({
    kind: SpanKind.SERVER,
    parentSpanContext: { traceId, spanId },
    attributes: { "midturn.message.id": "queued", "midturn.outcome": "ok" },
  });
  expect(turnSpan).toMatchObject({
    ...createChildMatcher(call),
    attributes: { "midturn.turn.id": turn.turnId, "midturn.outcome": "failed" },
    status: { code: SpanStatusCode.ERROR },
    links: [{ context: { spanId: steer.spanContext().spanId } }],
  });
  expect(step).toMatchObject({
    ...createChildMatcher(turnSpan),
    attributes: { "gen_ai.usage.output_tokens": 7 },
  });
  expect(model).toMatchObject(createChildMatcher(turnSpan));
  expect(
    JSON.stringify(sdk.getSpans().map(({ attributes, status, events }) => [attributes, status, events])),
  ).not.toContain("Private");
});

it("measures acknowledgements, steers, queues and fallbacks, each once", async () => {
  const sdk = registerSdk();
  const host = await startHost();
  await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  await host.send("steer");
  await host.send("steer");
  await turn.deliver(await turn.take());
  await host.send("missed");
  await turn.emit({ type: "returned", messageIds: (await turn.take()).map(({ id }) => id) });
  await host.send("behind");
  await getRefusal(host.send("busy", { mode: Mode.IF_IDLE }));
  await getRefusal(host.as("").getSnapshot());
  expect(await sdk.collectDataPoints("turns.running")).toMatchObject([{ value: 1 }]);
  turn.finish();
  const nextTurn = await host.harness.next();
  await nextTurn.deliver();
  nextTurn.finish();
  await host.waitForEvent("turnEnded", 2);

  const summarizeMetric = async (name, attribute) =>
    (await sdk.collectDataPoints(name)).map(
      ({ attributes, value }) => `${attributes[attribute]} ${value.count ?? value}`,
    );
  expect(await summarizeMetric("acknowledge.duration", "rpc.method")).toEqual(["SendMessage 5"]);
  expect(await summarizeMetric("steer.duration", "midturn.agent")).toEqual(["main 1"]);
  expect(await sdk.collectDataPoints("queue.depth")).toMatchObject([{ value: { count: 4, max: 2 } }]);
  expect(await summarizeMetric("fallbacks", "midturn.reason")).toEqual([
    "steer_undelivered 1",
    "earlier_message_waiting 1",
  ]);
  expect(await summarizeMetric("turns.ended", "midturn.outcome")).toEqual(["completed 2"]);
  expect(await sdk.collectDataPoints("turns.running")).toMatchObject([{ value: 0 }]);
  await expect
    .poll(() => summarizeMetric("call.duration", "midturn.outcome"))
    .toEqual(["ok 1", "ok 5", "session_busy 1", "unauthenticated 1", "canceled 1"]);
  expect(await sdk.collectDataPoints("streams.open")).toMatchObject([{ value: 0 }]);
});

it("ends a turn's span when it is handed over, and counts the takeover", async () => {
  const sdk = registerSdk();
  const path = join(createTemporaryDirectory(), "host.db");
  const firstHost = await startHost({ store: openSqliteStore(path) });
  await firstHost.send("m");
  await (await firstHost.harness.next()).emit({ type: "stepStarted" });
  await firstHost.close();
  expect(
    [...sdk.getSpans("step"), ...sdk.getSpans("turn")].map(({ attributes }) => attributes["midturn.outcome"]),
  ).toEqual(["left", "left"]);
  await startHost({ store: openSqliteStore(path) });
  expect(await sdk.collectDataPoints("takeovers")).toMatchObject([
    { value: 1, attributes: { "midturn.reason": "handover" } },
  ]);
});
