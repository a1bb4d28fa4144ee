import { availableParallelism, cpus } from "node:os";

/** Formats `value` with three significant digits. */
export const formatNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** Formats rows as a Markdown table. The first row is the header. */
export function formatTable([headerRow, ...rows]) {
  return [headerRow, headerRow.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

export const describeMachine = () =>
  `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}`;
