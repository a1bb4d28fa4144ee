import { setTimeout } from "node:timers/promises";
import { describeError, type Server } from "@midturn/sdk-server";
import { metrics, trace } from "@opentelemetry/api";
import type { Logger } from "pino";

/** The time allowed for exporting pending spans and metrics at shutdown. */
const flushTimeoutMs = 3000;

/** Drains `server` on SIGINT, SIGTERM or SIGHUP, and logs errors that a harness throws outside a turn. */
export function installProcessHandlers(server: Server, logger: Logger): void {
  // The terminal and npm both deliver one Ctrl+C, so a second signal must not force an exit. The drain has a deadline.
  let shutdown: Promise<never> | undefined;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => (shutdown ??= shutDown()));

  async function shutDown(): Promise<never> {
    await server.close().catch(exitWithError);
    await Promise.race([flushTelemetry(), setTimeout(flushTimeoutMs)]);
    // An aborted harness can still keep the event loop alive.
    process.exit(0);
  }

  function exitWithError(error: unknown): never {
    logger.fatal({ error: describeError(error) }, "The host crashed.");
    process.exit(1);
  }

  // An unhandled rejection in one harness must not end the turns of all other sessions.
  process.on("unhandledRejection", (error) =>
    logger.error({ error: describeError(error) }, "Unhandled promise rejection."),
  );
  process.on("uncaughtException", exitWithError);
}

/** Methods that the OpenTelemetry SDK's providers implement but the API's types omit. */
interface Provider {
  getDelegate?(): Provider;
  forceFlush?(): Promise<void>;
}

function flushTelemetry(): Promise<unknown> {
  const providers = [trace.getTracerProvider(), metrics.getMeterProvider()] as Provider[];
  return Promise.allSettled(
    providers.map((provider) => (provider.getDelegate?.() ?? provider).forceFlush?.()),
  );
}
