/** Returns whether the case with `id` is selected. */
export type Selection = (id: string) => boolean;

/**
 * Creates a predicate from globs. `*` and `?` match within one path segment, and `**` across segments. A path prefix
 * matches every id under it, and a leading `!` excludes. With no inclusion glob, every id is included.
 */
export function createSelection(globs: readonly string[] = []): Selection {
  const includePatterns = globs.filter((glob) => !glob.startsWith("!")).map(toRegExp);
  const excludePatterns = globs.filter((glob) => glob.startsWith("!")).map((glob) => toRegExp(glob.slice(1)));
  return (id) =>
    (includePatterns.length === 0 || includePatterns.some((pattern) => pattern.test(id))) &&
    !excludePatterns.some((pattern) => pattern.test(id));
}

/** Returns the globs that match none of `ids`, which are probably typos. */
export function findUnmatchedGlobs(globs: readonly string[], ids: readonly string[]): string[] {
  return globs.filter((glob) => !ids.some(createSelection([glob.replace(/^!/, "")])));
}

function toRegExp(glob: string): RegExp {
  const source = glob.replace(/\/$/, "").replace(/\*+|[^\w/-]/gu, (token) => {
    if (token.startsWith("*")) return token === "*" ? "[^/]*" : ".*";
    return token === "?" ? "[^/]" : `\\u{${token.codePointAt(0)?.toString(16)}}`;
  });
  return new RegExp(`^${source}(/|$)`, "u");
}
