import { homedir } from "node:os";
import { basename, sep } from "node:path";

/** `${NAME}`, `${env:NAME}` or `${input:NAME}`, with an optional `:-default`. A second `$` escapes it. */
const placeholderPattern =
  /\$(\$?)\{(?:(env|input|command|config):([\w.-]+)|([A-Za-z_]\w*|\/))(?::-([^}]*))?\}/g;
/** Gemini CLI's form without braces, which is recognized only as a whole value. */
const bareVariablePattern = /^(Bearer )?\$([A-Z_][A-Z\d_]*)$/;

/** Resolves the names in placeholders. */
export interface PlaceholderSource {
  /** The value of `${workspaceFolder}`. */
  readonly configDirectory: string;
  /** Returns an environment variable's value, or `undefined` if it is unset or empty. */
  getVariable(name: string): string | undefined;
  /** Returns the replacement of a placeholder that has no value, or throws. */
  handleError(description: string): string;
}

/** Expands the placeholders that other MCP clients' config files use. Values are not expanded again. */
export function expandPlaceholders(text: string, source: PlaceholderSource): string {
  const { configDirectory } = source;
  const editorVariables = new Map([
    ["workspaceFolder", configDirectory],
    ["workspaceFolderBasename", basename(configDirectory)],
    ["userHome", homedir()],
    ["pathSeparator", sep],
    ["/", sep],
  ]);
  return text.replace(placeholderPattern, (match, escapeSign, scope, scopedName, plainName, defaultValue) => {
    if (escapeSign) return match.slice(1);
    if (scope && scope !== "env")
      return source.handleError(
        `only an editor can resolve ${match}; use an environment variable, as in \${MY_KEY}`,
      );
    const name = scopedName ?? plainName;
    return (
      editorVariables.get(plainName) ??
      source.getVariable(name) ??
      defaultValue ??
      source.handleError(`the environment variable ${name} is not set`)
    );
  });
}

/** Rewrites a value that is `$NAME` or `Bearer $NAME` with braces. */
export function addPlaceholderBraces(text: string): string {
  return text.replace(bareVariablePattern, (_, prefix = "", name) => `${prefix}\${${name}}`);
}
