import { escapeForTerminalLine, formatJsonLine } from "@midturn/conformance/text";
import { type Session, SessionStatus } from "@midturn/sdk-client";
import stringWidth from "string-width";
import { type ConnectOptions, connectToHost } from "./connect.js";
import { printDiagnostic } from "./exit.js";
import { toJsonWithDefaults } from "./json.js";
import { truncateLine } from "./truncate.js";

const statusLabels: Partial<Record<SessionStatus, string>> = {
  [SessionStatus.IDLE]: "idle",
  [SessionStatus.RUNNING]: "working",
  [SessionStatus.AWAITING_APPROVAL]: "needs approval",
  [SessionStatus.STOPPING]: "stopping",
};

/** Runs `midturn sessions`. */
export async function runSessions(options: ConnectOptions & { json?: boolean }): Promise<void> {
  const client = await connectToHost(options);
  const allSessions: Session[] = [];
  let pageToken = "";
  do {
    const page = await client.listSessions({ pageToken });
    allSessions.push(...page.sessions);
    pageToken = page.nextPageToken;
  } while (pageToken);

  if (options.json) process.stdout.write(formatJsonLine(allSessions.map(toJsonWithDefaults)));
  else if (allSessions.length === 0) printDiagnostic('There are no sessions. Start one with "midturn chat".');
  else
    process.stdout.write(
      formatTable([["ID", "AGENT", "STATUS", "WAITING", "UPDATED", "TITLE"], ...allSessions.map(toTableRow)]),
    );
}

function toTableRow({
  id,
  agentId,
  status,
  awaitingInput,
  waitingCount,
  updateTime,
  metadata,
}: Session): string[] {
  // The Swedish locale formats local time in ISO 8601 order.
  const updatedAt = new Date(updateTime).toLocaleString("sv").slice(0, 16);
  const title = truncateLine(metadata.title ?? "", 60);
  return [
    escapeForTerminalLine(id),
    escapeForTerminalLine(agentId),
    awaitingInput && status === SessionStatus.RUNNING ? "needs input" : (statusLabels[status] ?? "unknown"),
    `${waitingCount}`,
    updatedAt,
    title,
  ];
}

function formatTable(rows: string[][]): string {
  const widths = rows.reduce<number[]>(
    (maxWidths, cells) => cells.map((cell, column) => Math.max(maxWidths[column] ?? 0, stringWidth(cell))),
    [],
  );
  const padCell = (cell: string, column: number) =>
    cell + " ".repeat((widths[column] ?? 0) - stringWidth(cell));
  return rows.map((cells) => `${cells.map(padCell).join("  ").trimEnd()}\n`).join("");
}
