import { getRequirement, listHostCases } from "@midturn/conformance";
import { describe, expect, it } from "vitest";
import { certifyFaultyHost } from "./certify-faulty-host.js";
import { faults } from "./faults/index.js";

it("has a fault for every MUST requirement that a case covers", () => {
  const coveredRequirementIds = new Set(listHostCases().flatMap(({ covers }) => covers));
  const requirementsWithoutFault = [...coveredRequirementIds].filter(
    (id) => getRequirement(id).level === "MUST" && !faults.some(({ requirementId }) => requirementId === id),
  );
  expect(requirementsWithoutFault).toEqual([]);
});

it("passes the same cases through the proxy when no fault is injected", { timeout: 180_000 }, async () => {
  const select = faults.map(({ caseId }) => caseId);
  const { cases, error } = await certifyFaultyHost({ needsRestart: true }, { select, timeoutMs: 15_000 });
  expect(error).toBeUndefined();
  expect(cases.filter(({ failure }) => failure).map(({ id, failure }) => [id, failure.actual])).toEqual([]);
  expect(cases.filter(({ outcome }) => outcome === "passed").length).toBeGreaterThan(80);
});

describe.concurrent("a host that", () => {
  for (const fault of faults) {
    it(`${fault.name} fails ${fault.caseId}, for ${fault.requirementId}`, { timeout: 120_000 }, async () => {
      const { cases, error, certified } = await certifyFaultyHost(fault, { select: [fault.caseId] });
      const { outcome, reason, requirements, failure } = cases.find(({ id }) => id === fault.caseId) ?? {};
      expect({ error, certified, outcome, reason }).toEqual({ certified: false, outcome: "failed" });
      expect([...requirements, ...failure.requirements]).toContain(fault.requirementId);
    });
  }
});
