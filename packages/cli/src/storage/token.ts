import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../user-error.js";

/** Returns the absolute path of the token file in `dataDirectory`. */
export function getTokenPath(dataDirectory: string): string {
  return resolve(dataDirectory, "token");
}

/** Returns the token in `MIDTURN_TOKEN`, or undefined if that is unset or empty. */
export function getEnvironmentToken(): string | undefined {
  const token = process.env.MIDTURN_TOKEN;
  return token ? parseToken(token, "MIDTURN_TOKEN") : undefined;
}

/**
 * Returns the token in `dataDirectory`, or undefined if it has no token file.
 *
 * @throws UserError if the file is unreadable or malformed.
 */
export function readStoredToken(dataDirectory: string): string | undefined {
  const path = getTokenPath(dataDirectory);
  if (!existsSync(path)) return undefined;
  let content: string;
  try {
    content = readFileSync(path, "utf8");
  } catch (error) {
    throw new UserError(`Cannot read the token: ${(error as Error).message}`);
  }
  return parseToken(content, path);
}

/** Generates a token, and stores it in `dataDirectory` with mode 0600. */
export function createStoredToken(dataDirectory: string): string {
  const path = getTokenPath(dataDirectory);
  const token = randomBytes(32).toString("base64url");
  // Write and rename, so that a crash cannot leave a truncated token.
  writeFileSync(`${path}.new`, `${token}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
  return token;
}

function parseToken(text: string, source: string): string {
  const token = text.trim();
  if (!/^[!-~]+$/.test(token))
    throw new UserError(`${source}: expected a token of printable ASCII characters, with no spaces.`);
  return token;
}
