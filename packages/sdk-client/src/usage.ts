import type { SessionEvent, Usage } from "@midturn/protocol";

type TokenField = Extract<keyof Usage, `${string}Tokens`>;

/**
 * Returns `total` plus the usage that a `stepEnded` or `contextCompacted` event reports. A count that no event
 * reported stays unset. `model` is that of the latest step that names one.
 *
 * @example
 * const usage = events.reduce(addEventUsage, undefined);
 */
export function addEventUsage(total: Usage | undefined, { event }: SessionEvent): Usage | undefined {
  const usage = (event.case === "stepEnded" || event.case === "contextCompacted") && event.value.usage;
  if (!usage) return total;
  const sum = {
    ...total,
    ...usage,
    model: (event.case === "stepEnded" && usage.model) || total?.model || "",
  };
  for (const [field, count] of Object.entries(total ?? {}) as [TokenField, unknown][])
    if (typeof count === "number") sum[field] = count + (usage[field] ?? 0);
  return sum;
}
