import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { getRequirement, requirements } from "../../requirements/index.js";
import { createSelection } from "../../selection.js";
import { hostCases, uncoveredRequirements } from "./index.js";

const coveredIds = new Set(hostCases.flatMap(({ covers }) => covers));
const ids = hostCases.map(({ id }) => id);

test("every MUST requirement on hosts is either covered by a case or listed as uncovered, never both", () => {
  const mandatoryRequirements = requirements.filter(
    ({ subject, level }) => subject === "host" && level === "MUST",
  );
  expect(mandatoryRequirements.map(({ id }) => id).filter((id) => !coveredIds.has(id))).toEqual(
    Object.keys(uncoveredRequirements),
  );
});

test("cases and invariants reference only host requirements", () => {
  const directory = new URL("..", import.meta.url);
  const referencedIds = readdirSync(directory, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .flatMap(
      (file) => readFileSync(new URL(file, directory), "utf8").match(/\b(?!UTF)[A-Z]{4,}-\d+\b/g) ?? [],
    );
  expect([...coveredIds, ...referencedIds].filter((id) => getRequirement(id)?.subject !== "host")).toEqual(
    [],
  );
});

test("each case has a unique, well-formed id and covers at least one requirement", () => {
  expect(ids.filter((id, index) => ids.indexOf(id) !== index || !/^[a-z-]+\/[a-z\d-]+$/.test(id))).toEqual(
    [],
  );
  expect(hostCases.filter(({ covers }) => covers.length === 0)).toEqual([]);
});

test("every case glob in docs/certify-cases.md matches a case", () => {
  const document = readFileSync(new URL("../../../../../docs/certify-cases.md", import.meta.url), "utf8");
  const referencedGlobs = [...document.matchAll(/`([a-z-]+\/[a-z\d*-]+)`/g)].map(([, glob]) => glob);
  expect(referencedGlobs.length).toBeGreaterThan(30);
  expect(referencedGlobs.filter((glob) => !ids.some(createSelection([glob])))).toEqual([]);
});
