import { existsSync } from "node:fs";
import {
  FailureCode,
  FallbackReason,
  Feature,
  LimitsSchema,
  RefusalReason,
  StateReason,
} from "@midturn/protocol";
import { describe, expect, test } from "vitest";
import { requirements as generated } from "../packages/conformance/src/requirements/index.js";
import { defaultLimits } from "../packages/sdk-server/src/limits.js";
import { getErrorCode } from "../packages/sdk-server/src/rpc/errors.js";
import {
  pages,
  readSpecFile,
  requirementPattern,
  requirements,
  specDirectory,
} from "../scripts/spec-requirements.js";

const findMatches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1] ?? match[0]);

const levelPattern = /\b(?:MUST|SHOULD)\b/g;
const keywordDefinitionPattern = /^MUST, MUST NOT, SHOULD and SHOULD NOT have the meanings/m;

const ids = requirements.map(({ id }) => id);
const getPrefix = (id) => id.split("-")[0];

function listAnchors(text) {
  const toSlug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  return [...findMatches(text, /<a id="(.+?)">/g), ...findMatches(text, /^#+ (.+)/gm).map(toSlug)];
}

/** Returns the rows of the table under `heading` in tables.md, without backticks. */
function readTable(heading) {
  const section = readSpecFile("tables.md")
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  return findMatches(section, /^\| (.+) \|$/gm)
    .slice(2)
    .map((row) => row.replaceAll("`", "").split(" | "));
}

describe("requirements", () => {
  test("match the conformance suite's generated list: run `npm run generate` after a change", () => {
    expect(generated).toEqual(requirements);
  });

  test("have unique ids", () => {
    expect(ids.filter((id, index) => ids.indexOf(id) !== index)).toEqual([]);
  });

  test("have exactly the prefixes that the index lists", () => {
    const indexedPrefixes = findMatches(readSpecFile("README.md"), /^\| \[.*/gm).flatMap((row) =>
      findMatches(row, /`([A-Z]+)`/g),
    );
    expect(indexedPrefixes).toContain("STEER");
    expect(new Set(ids.map(getPrefix))).toEqual(new Set(indexedPrefixes));
  });

  test("each have one level", () => {
    expect(requirements.filter(({ text }) => new Set(findMatches(text, levelPattern)).size !== 1)).toEqual(
      [],
    );
  });

  test("each start with the subject (client or host) that their id prefix implies", () => {
    const getSubject = (id) => (getPrefix(id) === "CLIENT" ? "A client " : "A host ");
    expect(requirements.filter(({ id, text }) => !text.startsWith(getSubject(id)))).toEqual([]);
  });
});

describe.each(pages)("%s", (page) => {
  const text = readSpecFile(page);

  test("has no MUST, SHOULD or anchor outside a well-formed requirement", () => {
    const prose = (page === "README.md" ? text.replace(keywordDefinitionPattern, "") : text).replace(
      requirementPattern,
      "",
    );
    expect(findMatches(prose, /^.*(?:\b(?:MUST|SHOULD)\b|<a ).*$/gm)).toEqual([]);
  });

  test("mentions only ids that exist", () => {
    const referencedIds = findMatches(text, /\b(?!UTF-)[A-Z]{3,}-\d+\b/g);
    expect(referencedIds.filter((id) => !ids.includes(id))).toEqual([]);
  });

  test("has relative links that resolve", () => {
    const brokenLinks = findMatches(text, /\]\((?!https?:)(.+?)\)/g).filter((link) => {
      const [path, anchor] = link.split("#");
      if (!existsSync(new URL(path || page, specDirectory))) return true;
      return anchor !== undefined && !listAnchors(readSpecFile(path || page)).includes(anchor);
    });
    expect(brokenLinks).toEqual([]);
  });
});

test("the index lists every page", () => {
  const listedPages = findMatches(readSpecFile("README.md"), /^\| \[.+?\]\((.+?)\)/gm);
  expect([...listedPages, "README.md"].sort()).toEqual(pages.toSorted());
});

describe("tables", () => {
  test("list the error code that the host returns for each refusal reason", () => {
    const actual = Object.values(RefusalReason).map((reason) => [reason, getErrorCode(reason)]);
    const listed = readTable("Refusal reasons").map(([reason, code]) => [reason, code]);
    expect(listed.sort()).toEqual(actual.sort());
  });

  test.each([
    ["Fallback reasons", FallbackReason],
    ["State reasons", StateReason],
    ["Failure codes", FailureCode],
    ["Features", Feature],
  ])("list exactly the protocol's values under %s", (heading, values) => {
    const listed = readTable(heading).map(([name]) => name);
    expect(listed.sort()).toEqual(Object.values(values).sort());
  });

  test("list the reference host's default for each limit", () => {
    const listed = readTable("Limits").map(([name, value]) => [name, Number(value.replaceAll(",", ""))]);
    expect(listed).toEqual(
      LimitsSchema.fields.map(({ name, localName }) => [name, defaultLimits[localName]]),
    );
  });
});
