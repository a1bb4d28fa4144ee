/** Text with HTML, XML and terminal injection payloads. */
export const injectionText = `</pre><script>alert(1)</script>"'&]]>\x1b[2J\x07\x00\r\u009b\u202e\ud800\uffff`;

/** `injectionText` as every report must display it. */
export const escapedInjectionText = String.raw`</pre><script>alert(1)</script>"'&]]>\u001b[2J\u0007\u0000\u000d\u009b\u202e\ud800\uffff`;

export function createCaseResult(id, outcome, overrides = {}) {
  return { id, requirements: ["STEER-5"], outcome, durationMs: 42, timeline: [], ...overrides };
}

export function createFailedCase(id, text = "It was inside the tool's result.", overrides = {}) {
  const failure = {
    requirements: ["STEER-5"],
    expected: "The steer follows the tool results.",
    actual: text,
    rerun: `midturn certify --select ${id} --harness loop`,
  };
  const timeline = [
    { atMs: 0, lane: "call", summary: "SendMessage m1" },
    { atMs: 4, lane: "event", summary: "#2 turn_started" },
    { atMs: 19, lane: "tool", summary: "work, held" },
    { atMs: 31, lane: "model", summary: text, detail: text },
  ];
  return createCaseResult(id, "failed", { failure, timeline, ...overrides });
}

export function createRunResult(overrides = {}) {
  return {
    kind: "host",
    subject: "loop",
    versions: { suite: "0.1.0", protocol: "midturn.v1", node: "20.19.0" },
    settings: { protocol: "connect-json" },
    startTime: "2030-01-01T00:00:00.000Z",
    durationMs: 1234,
    certified: true,
    levels: [
      { level: "core", status: "certified" },
      { level: "steering", status: "certified" },
      { level: "durable", status: "not_applicable", reason: "The agent doesn't declare durable." },
    ],
    cases: [createCaseResult("steer/order", "passed")],
    ...overrides,
  };
}

/** Creates a result with one case of every kind, and `text` in every field that the subject controls. */
export function createMixedResult(text) {
  return createRunResult({
    subject: text,
    versions: { suite: "0.1.0", host: text },
    settings: { agent: text },
    capabilities: { features: [text] },
    certified: false,
    levels: [{ level: "core", status: "failed", reason: text }],
    cases: [
      createCaseResult("a/passed", "passed"),
      createCaseResult("b/undeclared", "not_applicable", { reason: text }),
      createCaseResult("c/not-run", "not_run", { reason: text }),
      createFailedCase("d/advice", text, { advisory: true }),
      createFailedCase("e/known", text, { knownFailing: true }),
      createFailedCase("f/failed", text),
    ],
  });
}
