type LogFunction = (fields: Record<string, unknown>, message: string) => void;

/** A structured logger, compatible with pino. The host logs no message content and no API keys. */
export interface Logger {
  readonly debug?: LogFunction;
  readonly info?: LogFunction;
  readonly warn: LogFunction;
  readonly error: LogFunction;
}

/** Writes warnings and errors to standard error. */
export const consoleLogger: Logger = {
  warn: (fields, message) => console.warn("midturn: %s", message, fields),
  error: (fields, message) => console.error("midturn: %s", message, fields),
};

/** Formats a thrown value for a log. Other properties are omitted, because they can contain a whole request. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error))
    return Object(error) === error ? "An object that is not an Error" : String(error);
  const cause = error.cause instanceof Error ? `\nCaused by: ${error.cause.message}` : "";
  return `${error.stack ?? error.message}${cause}`;
}
