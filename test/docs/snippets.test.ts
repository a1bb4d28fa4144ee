import { expect, it } from "vitest";
import { checkSnippet } from "./testing/check.js";
import { isTypeChecked, parseSnippets, snippets } from "./testing/snippets.js";

// Typed snippets are checked in types.system.test.ts and types.large.test.ts.
it.each(snippets.filter((snippet) => !isTypeChecked(snippet)))("$location", checkSnippet);

const formatBlock = (language, code) => `\`\`\`${language}\n${code}\n\`\`\``;
const formatCall = (name, body) =>
  formatBlock("sh", `curl --json '${body}' "$MIDTURN_URL/midturn.v1.SessionService/${name}"`);

it.each([
  [formatBlock("", "anything"), /no check for the language/],
  ["    indented", /no check for the language/],
  [formatBlock("ruby", "puts 1"), /no check for the language/],
  [formatBlock("sh", "midturn serve --prot 1"), /unknown option/],
  [formatBlock("sh", "echo $(midturn send --mode sideways hello)"), /Allowed choices/],
  [formatBlock("sh", "npm start -- --port many"), /Expected an integer/],
  [formatBlock("sh", `npx ${"midturn"} serve`), /not in devDependencies/],
  [formatBlock("sh", "npm run nothing"), /no script/],
  [formatBlock("sh", "npm install langchain@0.0.1"), /is tested at/],
  [formatBlock("sh", "node examples/nothing.js"), /There is no examples/],
  [formatBlock("sh", "frobnicate"), /no check for frobnicate/],
  [formatBlock("sh", "echo 'open"), /unterminated/i],
  [formatCall("Shout", "{}"), /no call/],
  [formatCall("SendMessage", '{"mode":"STEER"}'), /STEER/],
  [formatBlock("json", '{"agents":{"main":{"harness":"demo","maxStep":1}}}'), /maxStep/],
  [formatBlock("json midturn.v1.Capabilities", '{"steers":true}'), /steers/],
  [formatBlock("json error", '{"code":"wrong"}'), /no RefusalDetail/],
  [formatBlock("yaml", "- with: { comand: x }"), /no input comand/],
  [formatBlock("mermaid", "no diagram"), /diagram/],
  [formatBlock("text", "midturn serve --prot 1"), /sh block/],
  [`<!-- from: README.md -->\n${formatBlock("py", "import nothing")}`, /not in README/],
  [`<!-- run by: test/serve.test.ts -->\n${formatBlock("sh", "anything")}`, /doesn't read/],
])("fails %j", async (text, expectedError) => {
  const [snippet] = parseSnippets("docs/faulty.md", text);
  await expect(checkSnippet(snippet)).rejects.toThrow(expectedError);
});
