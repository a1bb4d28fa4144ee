/** An optional peer dependency is not installed. The message contains the install command. */
export class MissingPackageError extends Error {
  override readonly name = "MissingPackageError";

  constructor(
    /** Specifiers for `npm install`, each with the version that Midturn was tested with. */
    readonly packages: readonly string[],
    options?: ErrorOptions,
  ) {
    super(`a package that this needs is not installed. Run: npm install ${packages.join(" ")}`, options);
  }
}

/**
 * Runs `load`, which imports the optional peer dependencies `packages`.
 *
 * @throws {MissingPackageError} If a module is not found.
 */
export async function importPeer<Module>(
  packages: readonly string[],
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const isMissing = /^(ERR_)?MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? "");
    throw isMissing ? new MissingPackageError(packages, { cause }) : cause;
  }
}
