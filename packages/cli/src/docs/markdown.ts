import { escapeToSingleLine } from "@midturn/conformance/text";
import type { Block, Cell, Text } from "./blocks.js";

/** Renders a guide as GitHub Flavored Markdown, with control characters escaped for terminal output. */
export function renderMarkdown(guide: readonly Block[]): string {
  return `${guide.map(renderBlock).join("\n\n")}\n`;
}

function renderBlock(node: Block): string {
  if ("heading" in node) return `${"#".repeat(node.level)} ${renderInline(node.heading)}`;
  if ("paragraph" in node) return renderInline(node.paragraph);
  if ("quotation" in node) return `> ${renderCodeSpan(node.quotation)}`;
  if ("code" in node) {
    const fence = createBacktickDelimiter(node.code, 3);
    return `${fence}${node.language}\n${node.code}\n${fence}`;
  }
  return [node.columns, node.columns.map(() => "---"), ...node.rows.map((row) => row.map(renderCell))]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

function renderCell(node: Cell): string {
  // Parsers disagree on an escaped pipe after a backslash, so a pipe is written as a Unicode escape.
  return "result" in node
    ? `**${node.result}**: ${node.reason}`
    : renderInline(node).replaceAll("|", "\\u007c");
}

function renderInline(segments: Text): string {
  return segments
    .map((segment) => (typeof segment === "string" ? segment : renderCodeSpan(segment.literal)))
    .join("");
}

/** Wraps `literal` in a code span. Backslash escapes are insufficient: some parsers autolink escaped URLs. */
function renderCodeSpan(literal: string): string {
  const line = escapeToSingleLine(literal) || " ";
  const delimiter = createBacktickDelimiter(line, 1);
  return line.includes("`") ? `${delimiter} ${line} ${delimiter}` : `${delimiter}${line}${delimiter}`;
}

function createBacktickDelimiter(content: string, minLength: number): string {
  const backtickRuns: string[] = content.match(/`+/g) ?? [];
  return "`".repeat(backtickRuns.reduce((maxLength, run) => Math.max(maxLength, run.length + 1), minLength));
}
