import {
  type Counter,
  createNoopMeter,
  type Histogram,
  isSpanContextValid,
  type Meter,
  metrics,
  type Tracer,
  trace,
} from "@opentelemetry/api";

const scope = "midturn";

/** A host's tracer and instruments. docs/operating.md describes each. */
export class Telemetry {
  readonly callDuration: Histogram;
  readonly acknowledgeDuration: Histogram;
  readonly steerDuration: Histogram;
  readonly queueDepth: Histogram;
  readonly fallbacks: Counter;
  readonly turnsEnded: Counter;
  readonly takeovers: Counter;
  readonly rewinds: Counter;
  readonly inputsResolved: Counter;
  readonly #cleanups: (() => void)[] = [];

  constructor(
    readonly tracer: Tracer,
    private readonly meter: Meter,
  ) {
    const createHistogram = (
      name: string,
      description: string,
      unit: string,
      explicitBucketBoundaries: number[],
    ) => meter.createHistogram(name, { description, unit, advice: { explicitBucketBoundaries } });
    const createCounter = (name: string, description: string) => meter.createCounter(name, { description });
    const durationBuckets = [
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300,
    ];
    const depthBuckets = [1, 2, 3, 5, 10, 25, 50, 100, 250, 500, 1000];

    this.callDuration = createHistogram(
      "midturn.call.duration",
      "Duration of a call or a stream",
      "s",
      durationBuckets,
    );
    this.acknowledgeDuration = createHistogram(
      "midturn.acknowledge.duration",
      "Time from the arrival of a send to its acknowledgement",
      "s",
      durationBuckets,
    );
    this.steerDuration = createHistogram(
      "midturn.steer.duration",
      "Time from storing a steer to its delivery",
      "s",
      durationBuckets,
    );
    this.queueDepth = createHistogram(
      "midturn.queue.depth",
      "Length of a session's queue when a message is added",
      "{message}",
      depthBuckets,
    );
    this.fallbacks = createCounter(
      "midturn.fallbacks",
      "Steers and interrupts that did not reach their turn",
    );
    this.turnsEnded = createCounter("midturn.turns.ended", "Turns that ended");
    this.rewinds = createCounter("midturn.rewinds", "Sends that replaced a delivered message");
    this.inputsResolved = createCounter("midturn.inputs.resolved", "Input requests that were closed");
    this.takeovers = createCounter(
      "midturn.takeovers",
      "Turns taken over from another host, or an earlier start",
    );
  }

  /** Reports the result of `read()` whenever metrics are collected, until `close`. */
  registerGauge(name: string, description: string, read: () => number): void {
    const gauge = this.meter.createObservableUpDownCounter(name, { description });
    const callback: Parameters<typeof gauge.addCallback>[0] = (result) => result.observe(read());
    gauge.addCallback(callback);
    this.#cleanups.push(() => gauge.removeCallback(callback));
  }

  close(): void {
    for (const cleanup of this.#cleanups) cleanup();
  }
}

/** Returns `undefined` unless an OpenTelemetry SDK is registered, so that a host without one has no overhead. */
export function createTelemetry(): Telemetry | undefined {
  const tracer = trace.getTracer(scope);
  const meter = metrics.getMeter(scope);
  // Only an SDK assigns span ids. This span is never ended, so it is never exported.
  const hasTracing = isSpanContextValid(tracer.startSpan("probe", { root: true }).spanContext());
  return hasTracing || meter !== createNoopMeter() ? new Telemetry(tracer, meter) : undefined;
}
