import { type Block, text } from "./blocks.js";
import { describeReport, evaluateClaim } from "./claim-results.js";
import { featureDescriptions, listClaims } from "./claims.js";
import type { AgentInfo, HostInfo } from "./host-info.js";
import { describeLimits } from "./limits.js";
import { describeMidTurn } from "./mid-turn.js";
import { describeOptions } from "./options.js";
import type { MatchedReport } from "./report.js";
import { buildCurlSnippet, buildSdkSnippet } from "./snippets.js";

/** Builds a host's guide: an API overview, then one section per agent. */
export function buildGuide(host: HostInfo, reportsByAgent: ReadonlyMap<AgentInfo, MatchedReport>): Block[] {
  return [
    ...describeHost(host),
    ...host.agents.flatMap((agent) => describeAgent(host, agent, reportsByAgent.get(agent))),
  ];
}

function describeHost({ url, listsAgents, agents }: HostInfo): Block[] {
  const ids = agents.map(({ id }) => id);
  const version = agents[0]?.capabilities.hostVersion;
  return [
    { level: 1, heading: text`Guide to the Midturn host at ${url}` },
    {
      paragraph: [
        ...text`This host accepts messages while its agents are working, and reports the state of each message. `,
        ...(version ? text`Its version is ${version}. ` : text`It states no version. `),
        ...(listsAgents
          ? text`Its agents, with the default one first: ${ids}.`
          : text`It doesn't list its agents, so it may have more than this guide shows.`),
      ],
    },
    { level: 2, heading: text`Calling the API` },
    {
      columns: ["Task", "Method"],
      rows: [
        [
          text`Authenticate`,
          text`Ask the host's owner for a token, and send ${"Authorization: Bearer TOKEN"}. The examples read it from ${"MIDTURN_TOKEN"}.`,
        ],
        [
          text`Call`,
          text`${"POST"} JSON to ${`${url}/midturn.v1.SessionService/METHOD`}. Unknown fields are refused.`,
        ],
        [
          text`Retry`,
          text`Generate each ${"messageId"} in the client. It is the idempotency key: a retry with the same id is stored only once.`,
        ],
        [
          text`Stream`,
          text`Call ${"StreamTurn"} or ${"StreamSessions"} as a Connect stream, and resume from the last ${"cursor"}. Disconnecting does not stop the turn.`,
        ],
        [
          text`Stop`,
          text`Call ${"StopTurn"} with the turn's id, or ${"WithdrawMessage"} for a waiting message.`,
        ],
      ],
    },
  ];
}

function describeAgent(
  { url }: HostInfo,
  agent: AgentInfo,
  matchedReport: MatchedReport | undefined,
): Block[] {
  const { id, description, capabilities } = agent;
  const unsupportedFeatures = [...featureDescriptions.keys()].filter(
    (feature) => !capabilities.features.includes(feature),
  );
  return [
    { level: 2, heading: id ? text`Agent ${id}` : text`The default agent` },
    ...(description ? [{ quotation: description }] : []),
    { level: 3, heading: text`A message sent mid-turn` },
    ...describeMidTurn(agent),
    ...describeOptions(capabilities),
    { level: 3, heading: text`With curl` },
    buildCurlSnippet(url, agent),
    { level: 3, heading: text`With the TypeScript SDK` },
    buildSdkSnippet(url, agent),
    { level: 3, heading: text`Capabilities` },
    {
      columns: ["Capability", "Meaning", ...(matchedReport ? ["Certification"] : [])],
      rows: listClaims(capabilities).map((claim) => [
        claim.name,
        [claim.description],
        ...(matchedReport ? [evaluateClaim(claim, matchedReport)] : []),
      ]),
    },
    ...(unsupportedFeatures.length > 0
      ? [{ paragraph: text`Unsupported features: ${unsupportedFeatures}.` }]
      : []),
    { level: 3, heading: text`Certification` },
    ...(matchedReport
      ? describeReport(matchedReport)
      : [{ paragraph: text`No report was provided for this agent, so its capabilities are self-declared.` }]),
    { level: 3, heading: text`Limits` },
    describeLimits(capabilities),
  ];
}
