const secretNamePattern = /key|token|secret|password|credential/i;
/** Matches values that are not redacted: `midturn certify` placeholders, small integers and booleans. */
const nonSecretValuePattern = /^(\{\w+\}[\w./-]*|\d{1,5}|true|false)$/;

/** Redacts likely credentials in command arguments: URL user info, and values whose name suggests a secret. */
export function redactCredentials(args: readonly string[]): string[] {
  return args.map((arg, index) => {
    const previousArgument = args[index - 1] ?? "";
    if (
      /^--?[\w-]+$/.test(previousArgument) &&
      secretNamePattern.test(previousArgument) &&
      !arg.startsWith("-") &&
      !nonSecretValuePattern.test(arg)
    )
      return "HIDDEN";
    return arg
      .replace(/(?<=:\/\/)[^/\s@]+@/g, "HIDDEN@")
      .replace(/(?<![\w-])([\w-]+)=(?!["']?\$)("[^"]*"|'[^']*'|[^\s&]+)/g, (pair, name, value) =>
        secretNamePattern.test(name) && !nonSecretValuePattern.test(value) ? `${name}=HIDDEN` : pair,
      );
  });
}

/** Replaces every occurrence of `secrets` in `text` with `HIDDEN`. Ignores secrets shorter than 6 characters. */
export function redactValues(text: string, secrets: readonly (string | undefined)[]): string {
  // A shorter value would also match unrelated text.
  return secrets.reduce<string>(
    (redactedText, secret) =>
      secret && secret.length >= 6 ? redactedText.replaceAll(secret, "HIDDEN") : redactedText,
    text,
  );
}
