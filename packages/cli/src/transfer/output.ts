import { existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import type { ByteSink } from "@midturn/sdk-server";
import { UserError } from "../user-error.js";

type Producer<Result> = (write: ByteSink) => Promise<Result>;

/**
 * Creates `path` with mode 0600. The content is written to a temporary file, synced and then renamed.
 *
 * @throws UserError if `path` exists.
 */
export async function writeNewFile<Result>(path: string, produce: Producer<Result>): Promise<Result> {
  if (existsSync(path)) throw new UserError(`${path} already exists. Remove it, or pass another file name.`);
  const temporaryPath = `${path}.${process.pid}.partial`;
  const file = await open(temporaryPath, "wx", 0o600);
  try {
    const result = await produce((bytes) => file.appendFile(bytes));
    await file.sync();
    await rename(temporaryPath, path);
    return result;
  } finally {
    await file.close();
    await rm(temporaryPath, { force: true });
  }
}

/** Writes to stdout, with backpressure. */
export function writeStandardOutput<Result>(produce: Producer<Result>): Promise<Result> {
  const { stdout } = process;
  if (stdout.isTTY)
    throw new UserError("An export is binary data. Pass a file name, or pipe it to another command.");
  // The write callback receives the same error.
  stdout.on("error", () => {});
  return produce(
    (bytes) =>
      new Promise((resolve, reject) => stdout.write(bytes, (error) => (error ? reject(error) : resolve()))),
  );
}
