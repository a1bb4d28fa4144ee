/** An MCP server: an HTTP endpoint at `url`, or a stdio child process started with `command`. */
export type McpServerOptions = {
  /** Whether each call requires approval. @defaultValue "always" */
  readonly approval?: "always" | "never" | undefined;
  /** Timeout for a call without a result or a progress notification, in milliseconds. @defaultValue 600000 */
  readonly timeoutMs?: number | undefined;
  /**
   * How long a turn waits for the server to connect and list its tools, in milliseconds. The attempt continues in
   * the background for three times as long.
   *
   * @defaultValue 20000
   */
  readonly startupTimeoutMs?: number | undefined;
  /** Whether a turn fails if the server is unavailable, rather than run without its tools. @defaultValue false */
  readonly required?: boolean | undefined;
  /** The names of the only tools that the model may call. @defaultValue all tools */
  readonly includeTools?: readonly string[] | undefined;
  /** The names of tools that the model may not call. Takes precedence over `includeTools`. @defaultValue none */
  readonly excludeTools?: readonly string[] | undefined;
  /**
   * Values by name. In errors and in the server's standard error, each is replaced with `${name}`.
   *
   * @defaultValue none
   */
  readonly secrets?: Readonly<Record<string, string>> | undefined;
} & (
  | { readonly url: string; readonly headers?: Record<string, string> | undefined }
  | {
      readonly command: string;
      readonly args?: string[] | undefined;
      /** Added to a minimal environment, such as `PATH` and `HOME`. The host's secrets are not inherited. */
      readonly env?: Record<string, string> | undefined;
      readonly cwd?: string | undefined;
    }
);

/** Shorter secrets are not redacted, because replacing a value such as `1` would corrupt unrelated text. */
const minSecretLength = 4;

/** Replaces each of `secrets` in `text`, also in its URL and JSON encodings, with `${name}`. */
export function redactSecrets(text: string, { secrets = {} }: Pick<McpServerOptions, "secrets">): string {
  const namesByValue = new Map<string, string>();
  for (const [name, value] of Object.entries(secrets)) {
    if (value.length < minSecretLength) continue;
    const encodings = [encodeURI, encodeURIComponent].map((encode) => encode(value.toWellFormed()));
    for (const encodedValue of [value, JSON.stringify(value).slice(1, -1), ...encodings])
      namesByValue.set(encodedValue, name);
  }
  if (namesByValue.size === 0) return text;
  const values = [...namesByValue.keys()].toSorted((first, second) => second.length - first.length);
  const pattern = new RegExp(values.map((value) => RegExp.escape(value)).join("|"), "g");
  return text.replace(pattern, (value) => `\${${namesByValue.get(value)}}`);
}
