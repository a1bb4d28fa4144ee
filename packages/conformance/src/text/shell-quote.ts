/** Quotes and joins `args` into a command line that a POSIX shell parses back to the same arguments. */
export function quoteShellArguments(args: readonly string[]): string {
  return args
    .map((arg) => (/^[\w@%+=:,./-]+$/.test(arg) ? arg : `'${arg.replaceAll("'", `'\\''`)}'`))
    .join(" ");
}
