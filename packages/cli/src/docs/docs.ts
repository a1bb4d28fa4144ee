import { redactValues } from "@midturn/conformance/text";
import { type ConnectOptions, connectToHost, findCredentials } from "../terminal/connect.js";
import { UserError } from "../user-error.js";
import { buildGuide } from "./guide.js";
import { fetchHostInfo } from "./host-info.js";
import { renderHtml } from "./html.js";
import { renderMarkdown } from "./markdown.js";
import { matchReports, readReport } from "./report.js";

/** The options of `midturn docs`. */
export interface DocsOptions extends Omit<ConnectOptions, "retryFor"> {
  readonly format: "markdown" | "html";
  readonly report?: readonly string[];
  readonly sameBuild?: boolean;
}

/** Enum-valued fields. They are not redacted, even if a value contains the token. */
const enumFields = ["$typeName", "outcome", "level", "status"];

/** Prints a host's guide. Makes only read calls, and prints nothing unless every report matches the host. */
export async function printGuide(options: DocsOptions): Promise<void> {
  const { format, report: paths = [], sameBuild = false } = options;
  if (sameBuild && paths.length === 0) throw new UserError("--same-build requires --report.");
  const { token } = URL.canParse(options.url) ? findCredentials(options) : {};
  try {
    const reports = paths.map((path) => redactToken(token, readReport(path)));
    const client = await connectToHost({ ...options, retryFor: 5 });
    const agentIds = reports.map(({ settings }) => settings.agent);
    const host = redactToken(token, await fetchHostInfo(client, options.url, agentIds));
    const guide = buildGuide(host, matchReports(host, reports, sameBuild));
    process.stdout.write((format === "html" ? renderHtml : renderMarkdown)(guide));
  } catch (error) {
    if (error instanceof Error) error.message = redactValues(error.message, [token]);
    throw error;
  }
}

/** Redacts `token` from the strings in `data`. Must run before escaping, which changes the token's text. */
function redactToken<Data>(token: string | undefined, data: Data): Data {
  return JSON.parse(JSON.stringify(data), (key, value) =>
    typeof value === "string" && !enumFields.includes(key) ? redactValues(value, [token]) : value,
  );
}
