import { open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { escapeForTerminalLine } from "@midturn/conformance/text";
import { type ByteSink, exportSqlite, ImportError, importSqlite } from "@midturn/sdk-server";
import { exportPostgres, importPostgres } from "@midturn/sdk-server/postgres";
import { createDataDirectory, getDatabasePath, getProjectDataDirectory } from "../storage/data-directory.js";
import { mapStoreOpenError, type StoreOptions, validateDatabaseUrl } from "../storage/store-options.js";
import { UserError } from "../user-error.js";
import { writeNewFile, writeStandardOutput } from "./output.js";

/** Runs `midturn export`. A `file` of `-` means stdout. If a corrupt session is omitted, the exit code is 1. */
export async function exportSessions(file: string, { data, databaseUrl }: StoreOptions): Promise<void> {
  const dataDirectory = data ?? getProjectDataDirectory();
  const writeExport = (write: ByteSink) =>
    databaseUrl === undefined
      ? exportSqlite(getDatabasePath(dataDirectory), write, { onCorruptSession })
      : exportPostgres(validateDatabaseUrl(databaseUrl), write, { onCorruptSession });
  try {
    const sessionCount = await (file === "-"
      ? writeStandardOutput(writeExport)
      : writeNewFile(file, writeExport));
    console.error(`Exported ${formatSessionCount(sessionCount)}.`);
  } catch (error) {
    throw await toUserError(error, dataDirectory, "The export failed");
  }
}

function onCorruptSession({ tenant, sessionId }: { tenant: string; sessionId: string }, error: Error): void {
  const session = JSON.stringify(sessionId) + (tenant && ` of tenant ${JSON.stringify(tenant)}`);
  console.error(escapeForTerminalLine(`midturn: Omitted the corrupt session ${session}: ${error.message}`));
  process.exitCode = 1;
}

/** Runs `midturn import`. A `file` of `-` means stdin. */
export async function importSessions(file: string, { data, databaseUrl }: StoreOptions): Promise<void> {
  const dataDirectory = data ?? getProjectDataDirectory();
  let source: Readable | undefined;
  try {
    source = file === "-" ? process.stdin : (await open(file)).createReadStream();
    if (databaseUrl === undefined) createDataDirectory(dataDirectory);
    const sessionCount = await (databaseUrl === undefined
      ? importSqlite(getDatabasePath(dataDirectory), source)
      : importPostgres(validateDatabaseUrl(databaseUrl), source));
    const destination = (data ?? databaseUrl) === undefined ? ` into ${dataDirectory}` : "";
    console.error(`Imported ${formatSessionCount(sessionCount)}${destination}.`);
  } catch (error) {
    if (error instanceof ImportError) throw new UserError(`${error.message} Nothing was imported.`);
    throw await toUserError(error, dataDirectory, "The import failed");
  } finally {
    source?.destroy();
  }
}

// I/O errors such as a full disk or a dropped connection are for the operator to fix, so they get no stack trace.
async function toUserError(error: unknown, dataDirectory: string, prefix: string): Promise<UserError> {
  const mappedError = (await mapStoreOpenError(error, dataDirectory)) as Error;
  if (mappedError instanceof UserError) return mappedError;
  return new UserError(
    `${prefix}: ${(mappedError.cause instanceof Error ? mappedError.cause : mappedError).message}`,
  );
}

function formatSessionCount(sessionCount: number): string {
  return `${sessionCount} ${sessionCount === 1 ? "session" : "sessions"}`;
}
