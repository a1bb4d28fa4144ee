import { requirements } from "@midturn/conformance";
import { clientCases } from "../../packages/conformance/dist/client/cases/index.js";
import { hostCases, uncoveredRequirements } from "../../packages/conformance/dist/host/cases/index.js";
import { requirementPattern } from "../../scripts/spec-requirements.js";
import { escapeTags, formatCode, formatTable, getTitle, joinBlocks } from "../markdown.js";
import { listFiles, readText } from "../repository.js";

const cases = [
  ...(await addSourcePaths("host", hostCases)),
  ...(await addSourcePaths("client", clientCases)),
];

async function addSourcePaths(subject, suiteCases) {
  const sources = new Map();
  for (const path of listFiles(`packages/conformance/src/${subject}/cases`, /(?<!index|\.test)\.ts$/)) {
    const module = await import(`../../${path.replace("/src/", "/dist/").replace(/ts$/, "js")}`);
    for (const testCase of Object.values(module).flat()) sources.set(testCase.id, path);
  }
  // The random cases are created by a function, so no module exports them.
  const getSource = (id) =>
    sources.get(id) ?? `packages/conformance/src/${subject}/${id.split("/")[0]}/cases.ts`;
  return suiteCases.map((testCase) => ({
    ...testCase,
    subject,
    source: getSource(testCase.id),
    anchor: `${subject}-${testCase.id.replace("/", "-")}`,
  }));
}

/** Renders each requirement, grouped by spec page, with the cases that check it. */
export function renderRequirementReference() {
  const pages = [...new Set(requirements.map(({ page }) => page))];
  const index = readText("docs/spec/README.md");
  pages.sort((a, b) => index.indexOf(`](${a}) |`) - index.indexOf(`](${b}) |`));
  return joinBlocks(
    pages.map((page) => [
      `## ${getTitle(readText(`docs/spec/${page}`))}`,
      requirements
        .filter((requirement) => requirement.page === page)
        .map(({ id, text }) => [
          `#### <a id="${id}"></a>${id}`,
          `${escapeTags(text)} [In context](../spec/${page}#${id})`,
          renderCaseLinks(id),
        ]),
    ]),
  );
}

function renderCaseLinks(id) {
  const links = cases
    .filter(({ covers }) => covers.includes(id))
    .map((testCase) => `[${formatCode(testCase.id)}](cases.md#${testCase.anchor})`);
  return links.length > 0
    ? `Checked by ${links.join(", ")}.`
    : `No case checks it. ${uncoveredRequirements[id] ?? ""}`;
}

/** Renders each case, with its requirements and its source file. */
export function renderCaseReference() {
  const buildRow = ({ id, anchor, source, covers, needs }) => [
    `<a id="${anchor}"></a>[${formatCode(id)}](../../${source})`,
    covers.map((requirement) => `[${requirement}](requirements.md#${requirement})`).join(", "),
    needs.join(", "),
  ];
  return joinBlocks(
    ["host", "client"].map((subject) => [
      `## For a ${subject}`,
      formatTable(
        ["Case", "Checks", "Needs"],
        cases.filter((testCase) => testCase.subject === subject).map(buildRow),
      ),
    ]),
  );
}

/** Appends a link to its cases to each requirement in `page`. */
export const appendCaseLinks = (page) =>
  page.replace(requirementPattern, "$& [Cases](../reference/requirements.md#$1)");
