import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { parse } from "yaml";
import { expectCertifyRuns, expectConsole } from "./testing/expectations.js";
import { copyWorkingTree, createTempDirectory, runWithHost, tryCommand } from "./testing/shell.js";

const [clone, workspace] = [createTempDirectory(), createTempDirectory()];
// Many servers and CI jobs set NODE_ENV=production, which makes npm omit the build tools.
const productionEnv = { NODE_ENV: "production" };

// The tests use the dependencies that `npm start` installs.
beforeAll(async () => {
  await copyWorkingTree(clone);
  await runWithHost(clone, ["npm", "start", "--", "--port", "0"], expectConsole, productionEnv);
});

it.each(["pi", "langchain", "ai-sdk", "container", "agentcore", "worker"])(
  "after npm start, runs %s with no other install",
  (harness) => expectCertifyRuns(clone, [join(clone, "node_modules/.bin/midturn")], harness),
);

/** Runs the action's steps like GitHub's runner, stopping at the first failure. */
async function runAction(inputValues) {
  const { inputs, runs } = parse(readFileSync(join(clone, "action.yml"), "utf8"));
  const expandExpressions = (text) =>
    text.replace(/\$\{\{ (.*?) \}\}/g, (_, expression) => {
      if (expression === "github.action_path") return clone;
      const name = expression.replace("inputs.", "");
      return inputValues[name] ?? inputs[name].default;
    });
  const runnerEnv = {
    ...productionEnv,
    GITHUB_ACTION_PATH: clone,
    GITHUB_OUTPUT: join(workspace, "outputs"),
  };
  let result;
  for (const { run, env = {}, "working-directory": directory = workspace } of runs.steps) {
    const variables = Object.fromEntries(
      Object.entries(env).map(([name, text]) => [name, expandExpressions(text)]),
    );
    result = await tryCommand(expandExpressions(directory), ["bash", "-eo", "pipefail", "-c", run], {
      ...runnerEnv,
      ...variables,
    });
    if (result.code !== 0) break;
  }
  return result;
}

it("certifies a host through the GitHub Action", async () => {
  const { code, output } = await runAction({
    command: 'node "$GITHUB_ACTION_PATH/examples/minimal-host/main.js"',
    arguments: "--protocol=connect\n",
  });
  expect(code, output).toBe(0);
  expect(readFileSync(join(workspace, "outputs"), "utf8")).toBe("levels=core\n");
  for (const report of ["result.json", "junit.xml", "report.html", "badge.svg"])
    expect(existsSync(join(workspace, "midturn-reports", report)), report).toBe(true);
});

it("fails the Action's job for a host that does not start", async () => {
  const { code, output } = await runAction({ command: "echo no host here >&2", reports: "failed" });
  expect(output).toContain("no host here");
  expect(code).toBe(2);
});
