import type { Store } from "@midturn/sdk-server";
import { type Command, Option } from "commander";
import { createIntegerParser, parseNonEmpty } from "../option-values.js";
import { UserError } from "../user-error.js";
import { getDatabasePath } from "./data-directory.js";

/** The options that select a store. */
export interface StoreOptions {
  /** The data directory. @defaultValue `getProjectDataDirectory()` */
  readonly data?: string;
  readonly databaseUrl?: string;
  readonly leaseMs?: number;
}

/** Creates the `--data` option. */
export function createDataOption(): Option {
  return new Option(
    "--data <dir>",
    "the data directory (default: ./.midturn if it exists, else a per-project directory in the user's data directory)",
  ).argParser(parseNonEmpty);
}

/** Adds `--data` and `--database-url` to `command`. */
export function addStoreOptions(command: Command): Command {
  const databaseOption = new Option(
    "--database-url <url>",
    "store sessions in this PostgreSQL database, which several hosts can share",
  );
  return command.addOption(createDataOption()).addOption(databaseOption.env("MIDTURN_DATABASE_URL"));
}

/** Creates the `--lease-ms` option. */
export function createLeaseOption(): Option {
  return new Option(
    "--lease-ms <number>",
    "with PostgreSQL, how long an unresponsive host keeps ownership of its turns (default: 6000)",
  ).argParser(createIntegerParser(100, 3_600_000));
}

/**
 * Opens the PostgreSQL store at `databaseUrl`, or else the SQLite store in `dataDirectory`.
 *
 * @throws UserError if the store cannot be opened.
 */
export async function openStore(
  dataDirectory: string,
  { databaseUrl, leaseMs }: StoreOptions,
): Promise<Store> {
  try {
    if (databaseUrl !== undefined) {
      const { openPostgresStore } = await import("@midturn/sdk-server/postgres");
      return await openPostgresStore(validateDatabaseUrl(databaseUrl), { leaseMs });
    }
    return (await import("@midturn/sdk-server")).openSqliteStore(getDatabasePath(dataDirectory));
  } catch (error) {
    throw await mapStoreOpenError(error, dataDirectory);
  }
}

/**
 * Returns `url` if it is a PostgreSQL URL.
 *
 * @throws UserError that does not include `url`, which can contain a password.
 */
export function validateDatabaseUrl(url: string): string {
  if (!/^postgres(ql)?:\/\//.test(url))
    throw new UserError("--database-url: expected a URL that begins with postgres://");
  // The driver would parse part of such a password as the host or database name, and print it in errors.
  if (/^\w+:\/\/[^/?#]*[/?#][^=]*@/.test(url))
    throw new UserError("--database-url: write a / in the password as %2F, a ? as %3F and a # as %23.");
  return url;
}

/** Converts a `StoreOpenError` to a `UserError`. Returns any other error unchanged. */
export async function mapStoreOpenError(error: unknown, dataDirectory: string): Promise<unknown> {
  const { StoreOpenError } = await import("@midturn/sdk-server");
  if (!(error instanceof StoreOpenError)) return error;
  const lockedMessage = `The data directory ${dataDirectory} is locked by another host. Stop that host, or pass another --data.`;
  return new UserError(error.code === "locked" ? lockedMessage : error.message);
}
