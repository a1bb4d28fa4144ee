/** Returns `name` as 1 to 64 letters, digits, `_` or `-`. Providers reject any other name, also in an earlier call. */
export function toValidToolName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
}
