/** Discards write errors on stdout and stderr, so that a closed pipe or terminal does not end a server. */
export function ignoreOutputErrors(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
}
