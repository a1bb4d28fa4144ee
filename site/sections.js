import { getTitle } from "./markdown.js";

// Paths in docs/ without ".md", in order. `*` matches within one directory. The first matching glob assigns a page.
const sections = {
  Start: ["../README", "install", "serve", "console", "terminal", "terms", "../CHANGELOG"],
  "Build a client": [
    "client",
    "react",
    "ui-libraries",
    "../examples/use-chat/README",
    "editors",
    "*clients",
    "*guide",
    "certify-client",
  ],
  "Integrate an agent": [
    "write-a-harness",
    "steps",
    "tools",
    "conversations",
    "compaction",
    "requests",
    "mcp",
    "model-servers",
    "providers",
    "scripted-provider",
  ],
  Harnesses: [
    "harnesses/README",
    "scoreboard",
    "harnesses/loop",
    "harnesses/*",
    "../examples/python-container/README",
  ],
  "Write and certify a host": ["write-a-host", "../examples/minimal-host/README", "certify", "certify-cases"],
  Deploy: ["deploy", "embedding", "postgres", "storage", "limits", "operating"],
  Specification: [
    "README",
    "calls",
    "events",
    "streams",
    "messages",
    "steering",
    "stopping",
    "output",
    "changing",
    "crashes",
    "capabilities",
    "security",
    "clients",
    "*",
  ].map((name) => `spec/${name}`),
  Reference: ["wire", "worker", "config", "commands", "requirements", "cases", "*"].map(
    (name) => `reference/${name}`,
  ),
  "SDK reference": ["reference/sdk/*"],
  Measurements: ["performance", "performance*", "fault-run"],
  Contribute: ["../CONTRIBUTING", "architecture", "versioning", "../SECURITY", "site"],
};

/** Groups pages into titled sections. Pages that match no section go in a final one. */
export function groupSections(pages) {
  const unassigned = new Set(pages.keys());
  function takeMatches(glob) {
    const fullGlob = `docs/${glob}.md`.replace("docs/../", "");
    const pattern = new RegExp(`^${fullGlob.replaceAll(".", "\\.").replaceAll("*", "[^/]*")}$`);
    return [...unassigned].filter((path) => pattern.test(path) && unassigned.delete(path));
  }
  const namedSections = Object.entries(sections).map(([title, globs]) => [title, globs.flatMap(takeMatches)]);
  return [...namedSections, ["More", [...unassigned]]]
    .filter(([, paths]) => paths.length > 0)
    .map(([title, paths]) => ({
      title,
      pages: paths.map((path) => ({ path, title: getTitle(pages.get(path)) })),
    }));
}
