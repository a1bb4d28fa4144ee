import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { certifyHost, listHostCases, renderJson } from "@midturn/conformance";
import { describe, expect, it } from "vitest";
import { conversationHarness } from "../terminal/testing/conversation-harness.js";
import { findFreePort } from "../testing/free-port.js";
import { createTemporaryDirectory } from "../testing/serve.js";
import {
  createLoopHarness,
  generateGuide,
  metacharacterAgent,
  metacharacterId,
  metacharacterText,
  parseMarkdown,
  runDocs,
  startHost,
  token,
} from "./testing/guide.js";

// These tests send no model requests.
const loop = { harness: createLoopHarness("http://127.0.0.1:0") };

it("describes each agent's modes, capabilities and limits", async () => {
  const agents = { fast: loop, queued: { ...loop, midStreamBehavior: "queue", description: "It waits." } };
  const { url } = await startHost(agents, { limits: { maxQueueDepth: 1234 }, version: "app 7" });
  const [overviewSection, fastSection, queuedSection] = (await generateGuide(`${url}/`)).split(/^## Agent /m);
  expect(overviewSection).toContain(
    "Its version is `app 7`. Its agents, with the default one first: `fast`, `queued`.",
  );
  expect(fastSection).toContain("| No mode | As `MODE_STEER`");
  expect(queuedSection).toContain("| No mode | As `MODE_QUEUE`");
  expect(queuedSection).toContain("> `It waits.`");
  expect(fastSection).toContain("| Messages in a session's queue | 1,234 |");
  expect(fastSection).toMatch(/^\| `steer_now` \|/m);
  expect(fastSection).toMatch(/^Unsupported features: .*`durable`/m);
  expect(fastSection).toContain("self-declared");
  expect(fastSection).not.toMatch(/verified/i);
});

it("lists an agent's message options, and the context and collect modes", async () => {
  const { url } = await startHost({ main: { harness: conversationHarness, collectDebounceMs: 250 } });
  const guide = await generateGuide(url);
  expect(guide).toContain("| `model` | `The model.` | `small`, `large` | `small` |");
  expect(guide).toMatch(/^\| `MODE_COLLECT` .*waits `250` ms.*\n\| `MODE_CONTEXT` /m);
  expect(guide).toContain("session.declineInput(");
});

it("escapes host-provided strings and redacts the token", async () => {
  const { url } = await startHost({ [metacharacterId]: metacharacterAgent }, { version: metacharacterText });
  const [markdown, html] = await Promise.all([generateGuide(url), generateGuide(url, ["--format", "html"])]);
  for (const guide of [markdown, html]) {
    expect(guide).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
    expect(guide).not.toMatch(/to.{1,8}k.{1,8}en.{3,20}-1/);
    expect(guide).toContain("HIDDEN");
  }
  const tokens = parseMarkdown(markdown);
  expect(tokens.filter(({ type }) => /^(html|link|image|em|strong|softbreak)/.test(type))).toEqual([]);
  const quotedTokens = tokens.filter(({ content }) => /<img|Heading/.test(content));
  expect(new Set(quotedTokens.map(({ type }) => type))).toEqual(new Set(["code_inline", "fence"]));
  expect(tokens.filter(({ type }) => type === "fence").map(({ info }) => info)).toEqual(["sh", "js"]);
});

it("rejects URL credentials and an invalid token without printing them", async () => {
  const { url } = await startHost({ loop });
  const results = await Promise.all([
    runDocs(url.replace("//", "//me:hunter22@")),
    runDocs(`${url}/?key=hunter22`),
    runDocs(url, [], "hunter22"),
  ]);
  expect(results.map(({ code, stdout }) => [code, stdout])).toEqual(Array(3).fill([1, ""]));
  expect(results.map(({ stderr }) => stderr).join("")).toMatch(
    /no password.*\n.*or query.*\n.*refused the token/,
  );
  expect(JSON.stringify(results)).not.toContain("hunter22");
});

describe("a certification report", { timeout: 300_000 }, () => {
  function writeReport(content) {
    const path = join(createTemporaryDirectory(), "report.json");
    writeFileSync(path, typeof content === "string" ? content : renderJson(content));
    return ["--report", path];
  }

  async function startCertifiedHost(select) {
    const providerPort = await findFreePort();
    const agent = { harness: createLoopHarness(`http://127.0.0.1:${providerPort}/v1`) };
    const agents = { main: agent, twin: agent };
    const host = await startHost(agents, { version: "app 7" });
    return { ...host, agents, report: await certifyHost({ url: host.url, token, providerPort, select }) };
  }

  const getClaimResult = (claim, guide) =>
    guide
      .split("\n")
      .find((line) => line.startsWith(`| ${claim} |`))
      ?.split(" | ")[2];

  async function expectDocsError(url, args) {
    const { code, stdout, stderr } = await runDocs(url, args);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/^midturn: \P{Cc}*\n$/u);
    return stderr;
  }

  it("verifies only claims whose every case passed, and only for its agent", async () => {
    const caseIds = listHostCases().flatMap(({ id, needs }) => (needs.includes("extends_turns") ? id : []));
    const { url, report } = await startCertifiedHost([...caseIds, "now/cuts-the-stream"]);
    const [, main, twin] = (await generateGuide(url, writeReport(report))).split(/^## Agent /m);
    expect(getClaimResult("`extends_turns`", main)).toMatch(`**Verified**: ${caseIds.length} case`);
    expect(getClaimResult("`steer_now`", main)).toMatch(/^\*\*Not verified\*\*: 1 of \d+ cases ran/);
    expect(main.match(/\*\*Verified/g)).toHaveLength(1);
    expect(main).toMatch(/^Verified features: `extends_turns`\. Declared but not verified: .*`steer_now`/m);
    expect(twin).not.toMatch(/verified/i);

    const cases = report.cases.map((caseResult) =>
      caseResult.id === "now/cuts-the-stream" ? { ...caseResult, outcome: "failed" } : caseResult,
    );
    const failingGuide = await generateGuide(url, writeReport({ ...report, cases }));
    expect(getClaimResult("`steer_now`", failingGuide)).toMatch(/^\*\*Failed\*\*: 1 of/);
    expect(getClaimResult("`extends_turns`", failingGuide)).toContain("another claim failed");

    const passedCases = report.cases.filter(({ outcome }) => outcome === "passed");
    const partialGuide = await generateGuide(url, writeReport({ ...report, cases: passedCases }));
    expect(getClaimResult("`steer_now`", partialGuide)).toContain("Not verified");
  });

  it("is rejected for another host, version or agent", async () => {
    const { url, close, agents, report } = await startCertifiedHost(["call/connect-json"]);
    const args = writeReport(report);
    const otherHost = await startHost(agents, { version: "app 7" });
    expect(await expectDocsError(otherHost.url, args)).toContain(
      `it tested ${url}. If that is the same program`,
    );
    expect(await expectDocsError(url, [...args, ...args])).toContain('already a report for the agent "main"');

    await close();
    for (const [changedAgents, version, expectedError] of [
      [agents, "app 8", 'it tested the version "app 7", and the host reports "app 8"'],
      [{ twin: agents.twin }, "app 7", 'it tested the agent "main", which this host does not have'],
      [
        { main: metacharacterAgent },
        "app 7",
        "now declares other steering, steerPlacement, receipt, features",
      ],
    ]) {
      const host = await startHost(changedAgents, { version, port: Number(new URL(url).port) });
      expect(await expectDocsError(url, [...args, "--same-build"])).toContain(expectedError);
      await host.close();
    }
  });

  it("for another subject is accepted with --same-build, with strings escaped and limits unverified", async () => {
    const { agents, report } = await startCertifiedHost(["call/connect-json"]);
    const { url } = await startHost(agents, { version: "app 7", limits: { maxParts: 3 } });
    const cases = report.cases.map((caseResult) => ({ ...caseResult, outcome: "passed" }));
    const subject = `node host.js postgres://me:hunter22@db ${metacharacterText}`;
    const guide = await generateGuide(url, [...writeReport({ ...report, cases, subject }), "--same-build"]);
    expect(guide).toContain("That is not this host's address.");
    expect(getClaimResult("Limits", guide)).toContain("tested with other limits");
    expect(guide).not.toMatch(/hunter22|en<&>-1/);
    expect(parseMarkdown(guide).filter(({ content }) => content.includes("<img"))).toMatchObject([
      { type: "code_inline" },
    ]);
    expect(await expectDocsError(url, writeReport({ ...report, subject }))).not.toMatch(/hunter22|en<&>-1/);
  });

  it("that is invalid produces a one-line error", async () => {
    const { url, report } = await startCertifiedHost(["call/connect-json"]);
    for (const [args, expectedError] of [
      [["--report", "none.json"], /none\.json: .*no such file/],
      [["--same-build"], /requires --report/],
      [writeReport("hunter22"), /--json" writes \(not JSON\)\.\n/],
      [writeReport("null"), /at the root/],
      [writeReport({ ...report, cases: [{ id: "a", outcome: "fine" }] }), /at cases\[0\]\.outcome/],
      [writeReport({ ...report, capabilities: undefined }), /at capabilities/],
      [writeReport({ ...report, kind: "live" }), /a live run, which verifies no host/],
      [writeReport({ ...report, error: "The host went away." }), /could not finish/],
      [writeReport({ ...report, versions: { suite: "0.0.1" } }), /from the suite 0\.0\.1/],
    ])
      expect(await expectDocsError(url, args)).toMatch(expectedError);
  });
});
