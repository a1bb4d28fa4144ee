import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { fromJson, type JsonValue, toJson } from "@bufbuild/protobuf";
import type { CaseResult, RunResult } from "@midturn/conformance";
import { redactCredentials } from "@midturn/conformance/text";
import { type Capabilities, CapabilitiesSchema } from "@midturn/protocol";
import { z } from "zod";
import { UserError } from "../user-error.js";
import { version } from "../version.js";
import { type AgentInfo, type HostInfo, normalizeUrl } from "./host-info.js";

const reportSchema = z.object({
  kind: z.enum(["host", "client", "live"]),
  subject: z.string().transform((subject) => redactCredentials([subject]).join()),
  versions: z.object({ suite: z.string() }),
  settings: z.object({ agent: z.string().default("") }),
  capabilities: z.unknown().optional(),
  startTime: z.iso.datetime(),
  error: z.string().optional(),
  levels: z.array(
    z.object({
      level: z.enum(["core", "steering", "durable", "full", "client"]),
      status: z.enum(["certified", "failed", "unverified", "not_applicable"]),
      reason: z.string().optional(),
    }),
  ),
  cases: z.array(
    z.object({
      id: z.string(),
      outcome: z.enum(["passed", "failed", "not_applicable", "not_run"]),
      advisory: z.boolean().optional(),
    }),
  ),
});

/** The fields of a completed host certification report that a guide uses. */
export interface Report extends Pick<RunResult, "subject" | "startTime" | "levels"> {
  readonly path: string;
  readonly versions: { readonly suite: string };
  readonly settings: { readonly agent: string };
  readonly cases: readonly Pick<CaseResult, "id" | "outcome" | "advisory">[];
  readonly capabilities: Capabilities;
}

/** A report, and its differences from the agent that it is matched to. */
export interface MatchedReport {
  readonly report: Report;
  /** The report's subject is another URL or a command, accepted because of `--same-build`. */
  readonly isAssumedSameBuild: boolean;
  readonly hasOtherLimits: boolean;
}

/** Reads the output of `midturn certify --json`. Throws `UserError` if it is not a usable host report. */
export function readReport(path: string): Report {
  const createReportError = (reason: string) => new UserError(`Can't use the report ${path}: ${reason}`);
  const createFormatError = (reason: string) =>
    createReportError(`it is not what "midturn certify --json" writes (${reason}).`);
  let json: unknown;
  try {
    json = JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    // The parser's error message quotes the file, which could be the token file.
    throw error instanceof SyntaxError
      ? createFormatError("not JSON")
      : createReportError((error as Error).message);
  }
  const { data, error } = reportSchema.safeParse(json);
  if (!data) throw createFormatError(`at ${z.core.toDotPath(error.issues[0]?.path ?? []) || "the root"}`);
  if (data.kind !== "host") throw createReportError(`it is of a ${data.kind} run, which verifies no host.`);
  if (data.error !== undefined) throw createReportError("its run could not finish.");
  if (data.versions.suite !== version)
    throw createReportError(
      `it is from the suite ${data.versions.suite}, and this is ${version}. Certify again.`,
    );
  try {
    return { ...data, path, capabilities: fromJson(CapabilitiesSchema, data.capabilities as JsonValue) };
  } catch {
    throw createFormatError("at capabilities");
  }
}

/** Maps each agent to its report. Throws `UserError` if a report is for another host, version or agent. */
export function matchReports(
  host: HostInfo,
  reports: readonly Report[],
  sameBuild: boolean,
): Map<AgentInfo, MatchedReport> {
  const reportsByAgent = new Map<AgentInfo, MatchedReport>();
  for (const report of reports) {
    const createMismatchError = (reason: string) =>
      new UserError(`The report ${report.path} does not match this host: ${reason}`);
    const isAssumedSameBuild = !isHostUrl(host, report.subject);
    if (isAssumedSameBuild && !sameBuild)
      throw createMismatchError(
        `it tested ${report.subject}. If that is the same program and configuration, pass --same-build.`,
      );
    const quotedAgentId = JSON.stringify(report.settings.agent);
    const agent = host.agents.find(({ id }) => id === report.settings.agent);
    if (!agent)
      throw createMismatchError(`it tested the agent ${quotedAgentId}, which this host does not have.`);
    if (reportsByAgent.has(agent))
      throw createMismatchError(`there is already a report for the agent ${quotedAgentId}.`);

    const [testedVersion, currentVersion] = [report, agent].map(({ capabilities }) =>
      JSON.stringify(capabilities.hostVersion),
    );
    if (testedVersion !== currentVersion)
      throw createMismatchError(
        `it tested the version ${testedVersion}, and the host reports ${currentVersion}.`,
      );
    const changedFields = getChangedFields(report.capabilities, agent.capabilities);
    // A host under test often has lower limits and shorter intervals.
    const changedGuarantees = changedFields.filter(
      (field) => !["limits", "heartbeatIntervalMs", "collectDebounceMs"].includes(field),
    );
    if (changedGuarantees.length > 0)
      throw createMismatchError(
        `the agent ${quotedAgentId} now declares other ${changedGuarantees.join(", ")}.`,
      );
    reportsByAgent.set(agent, {
      report,
      isAssumedSameBuild,
      hasOtherLimits: changedFields.includes("limits"),
    });
  }
  return reportsByAgent;
}

function isHostUrl(host: HostInfo, subject: string): boolean {
  // The subject is shell-quoted if it has special characters, as in an IPv6 URL.
  const url = subject.replace(/^'(.*)'$/, "$1");
  return !/\s/.test(url) && URL.canParse(url) && normalizeUrl(url) === host.url;
}

/** Returns the names of the fields that differ. Arrays are compared as sets. */
function getChangedFields(...pair: [Capabilities, Capabilities]): string[] {
  const [left = {}, right = {}] = pair.map(
    (capabilities) => toJson(CapabilitiesSchema, capabilities) as Record<string, JsonValue>,
  );
  const toComparableValue = (value: unknown) => (Array.isArray(value) ? new Set(value) : value);
  return Object.keys({ ...left, ...right }).filter(
    (field) => !isDeepStrictEqual(toComparableValue(left[field]), toComparableValue(right[field])),
  );
}
