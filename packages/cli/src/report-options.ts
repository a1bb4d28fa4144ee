import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { RunResult } from "@midturn/conformance";
import type { Command } from "commander";

/** The output paths of a run's reports. A report without a path is not written. */
export interface ReportOptions {
  readonly json?: string;
  readonly junit?: string;
  readonly html?: string;
  readonly badge?: string;
}

/** Adds an option for each of the `ReportOptions`, and returns the command. */
export function addReportOptions(command: Command): Command {
  return command
    .option("--json <file>", "write the result as JSON")
    .option("--junit <file>", "write a JUnit XML report")
    .option("--html <file>", "write an HTML page with every case's timeline")
    .option("--badge <file>", "write an SVG badge");
}

/** Prints the text report and writes the report files. Returns false if any file could not be written. */
export async function writeReports(result: RunResult, options: ReportOptions): Promise<boolean> {
  // Imported lazily, so that other commands do not load the suite.
  const { renderBadge, renderHtml, renderJson, renderJunit, renderText } = await import(
    "@midturn/conformance"
  );
  process.stdout.write(renderText(result, { color: process.stdout.isTTY && process.stdout.hasColors() }));

  let wereAllWritten = true;
  for (const [name, render] of [
    ["json", renderJson],
    ["junit", renderJunit],
    ["html", renderHtml],
    ["badge", renderBadge],
  ] as const) {
    const path = options[name];
    if (path === undefined) continue;
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, render(result));
    } catch (error) {
      console.error(`midturn: Could not write --${name} ${path}: ${(error as Error).message}`);
      wereAllWritten = false;
    }
  }
  return wereAllWritten;
}
