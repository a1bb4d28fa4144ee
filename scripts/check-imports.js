// Fails on an import cycle between files or directories, and on an import that violates the server's layer order.
// Type imports count. Biome checks the imports between packages.
import { globSync, readFileSync } from "node:fs";
import { posix, sep } from "node:path";
import ts from "typescript";

const serverSource = "packages/sdk-server/src/";
/** A directory may import only directories with a higher layer index. */
const serverLayers = { http: 0, rpc: 1, streams: 2, session: 3, store: 4, rules: 4 };
const connectFreeDirectories = ["rules", "store", "postgres"];

const isTestCode = (path) => /\.test\.tsx?$|(^|\/)testing(\/|$)/.test(path);
const imports = globSync("packages/*/src/**/*.{ts,tsx}")
  .map((path) => path.replaceAll(sep, "/"))
  .filter((path) => !isTestCode(path))
  .flatMap((source) =>
    ts.preProcessFile(readFileSync(source, "utf8")).importedFiles.map(({ fileName }) => ({
      source,
      target: fileName.startsWith(".") ? posix.join(posix.dirname(source), fileName) : fileName,
    })),
  );

function findLayerViolations() {
  const getDirectory = (path) =>
    path.startsWith(serverSource) && path.slice(serverSource.length).split("/")[0];
  return imports
    .filter(({ source, target }) => {
      const [from, to] = [source, target].map(getDirectory);
      if (target.startsWith("@connectrpc/")) return connectFreeDirectories.includes(from);
      return from !== to && serverLayers[to] <= serverLayers[from];
    })
    .map(({ source, target }) => `${source} may not import ${target}. See docs/architecture.md.`);
}

/** Returns a graph whose nodes are files and directories. Each import is an edge between two siblings. */
function buildSiblingGraph() {
  const graph = new Map();
  for (const { source, target } of imports.filter(({ target }) => target.startsWith("packages/"))) {
    const [from, to] = [source, target].map((path) => path.replace(/\.\w+$/, ".*").split("/"));
    const depth = from.findIndex((segment, index) => segment !== to[index]) + 1;
    const [fromNode, toNode] = [from, to].map((segments) => segments.slice(0, depth).join("/"));
    graph.getOrInsert(fromNode, new Map()).set(toNode, `${source} imports ${target}`);
  }
  return graph;
}

function findCycles(graph) {
  const cycles = [];
  const visited = new Set();
  function visitNode(node, ancestors) {
    if (ancestors.includes(node)) {
      const cycle = [...ancestors.slice(ancestors.indexOf(node)), node];
      const edges = cycle.slice(1).map((next, index) => graph.get(cycle[index]).get(next));
      cycles.push(["Import cycle:", ...edges].join("\n  "));
    } else if (!visited.has(node)) {
      visited.add(node);
      for (const next of graph.get(node)?.keys() ?? []) visitNode(next, [...ancestors, node]);
    }
  }
  for (const node of graph.keys()) visitNode(node, []);
  return cycles;
}

const violations = [...findLayerViolations(), ...findCycles(buildSiblingGraph())];
for (const violation of violations) console.error(violation);
process.exitCode = violations.length > 0 ? 1 : 0;
