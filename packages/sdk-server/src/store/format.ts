/**
 * The version of the stored format that this release writes, in every store. Every format 1 record is valid in
 * format 2, so a migration rewrites no session.
 */
export const formatVersion = 2;

/** A store cannot be opened: it is `locked` by another host, in a `newer_format`, or `unreadable`. */
export class StoreOpenError extends Error {
  override readonly name = "StoreOpenError";

  constructor(
    readonly code: "locked" | "newer_format" | "unreadable",
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Throws a `StoreOpenError` if `version` is newer than this release supports. */
export function checkFormat(source: string, version: number): void {
  if (version > formatVersion)
    throw new StoreOpenError("newer_format", formatNewerVersionMessage(source, version));
}

/** Formats the error message for data in a newer format. */
export function formatNewerVersionMessage(source: string, version: number): string {
  return `${source} has format ${version}, and this release supports formats up to ${formatVersion}. Upgrade Midturn.`;
}
