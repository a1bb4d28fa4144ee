import type { DescMethod } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { SessionService } from "@midturn/protocol";
import {
  type Context,
  context,
  propagation,
  type Span,
  SpanKind,
  SpanStatusCode,
  type TextMapGetter,
  trace,
} from "@opentelemetry/api";
import { codeToString } from "../connect-internals.js";
import { getRefusalReason } from "../refusal.js";
import type { Telemetry } from "./telemetry.js";

const headerGetter: TextMapGetter<Headers> = {
  get: (headers, name) => headers.get(name) ?? undefined,
  keys: (headers) => Object.keys(Object.fromEntries(headers as unknown as Iterable<[string, string]>)),
};

const sendMethods: readonly DescMethod[] = [SessionService.method.sendMessage, SessionService.method.steer];

/** The span and the duration metrics of one call. */
export class CallTrace {
  /** The context in which the call's span is the parent. */
  readonly context: Context;
  /** Set when the call has produced its response. */
  succeeded = false;
  readonly #span: Span;
  readonly #startMs = performance.now();

  constructor(
    private readonly telemetry: Telemetry,
    private readonly method: DescMethod,
    headers: Headers,
  ) {
    // An instrumented web server has already continued the caller's trace.
    const activeContext = context.active();
    const parentContext = trace.getSpan(activeContext)
      ? activeContext
      : propagation.extract(activeContext, headers, headerGetter);
    const attributes = { "rpc.method": method.name };
    const name = `${method.parent.typeName}/${method.name}`;
    this.#span = telemetry.tracer.startSpan(name, { kind: SpanKind.SERVER, attributes }, parentContext);
    this.context = trace.setSpan(parentContext, this.#span);
  }

  /** Adds the ids of a validated request to the span. */
  setRequestIds(tenant: string, { sessionId, messageId }: { sessionId?: string; messageId?: string }): void {
    this.#span.setAttributes({
      "midturn.tenant": tenant,
      "midturn.session.id": sessionId,
      "midturn.message.id": messageId,
    });
  }

  /** Ends the span. `reason` is the call's abort reason. Its message is omitted, because it can quote content. */
  end(reason: unknown): void {
    const outcome = this.succeeded ? "ok" : getErrorOutcome(reason);
    const seconds = (performance.now() - this.#startMs) / 1000;
    const methodAttributes = { "rpc.method": this.method.name };
    this.telemetry.callDuration.record(seconds, { ...methodAttributes, "midturn.outcome": outcome });
    if (this.succeeded && sendMethods.includes(this.method))
      this.telemetry.acknowledgeDuration.record(seconds, methodAttributes);
    if (outcome === "internal" || outcome === "unavailable")
      this.#span.setStatus({ code: SpanStatusCode.ERROR });
    this.#span.setAttribute("midturn.outcome", outcome).end();
  }
}

function getErrorOutcome(error: unknown): string {
  return getRefusalReason(error) ?? codeToString(ConnectError.from(error, Code.Internal).code);
}
