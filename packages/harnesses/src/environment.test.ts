import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { createChildEnvironment, isolate } from "./environment.js";

afterEach(() => vi.unstubAllEnvs());

test("a child process receives the inherited and configured variables, and none of the host's secrets", () => {
  vi.stubEnv("MIDTURN_TOKEN", "the host's token");
  vi.stubEnv("OTHER_API_KEY", "another agent's key");
  vi.stubEnv("LANG", "de_DE.UTF-8");
  const env = createChildEnvironment({ HOME: "/elsewhere", OWN: "1" });
  expect(env).toMatchObject({ LANG: "de_DE.UTF-8", HOME: "/elsewhere", OWN: "1" });
  expect(Object.keys(env).filter((name) => /TOKEN|KEY/.test(name))).toEqual([]);
});

test("an isolated child process inherits no variable from the host", () => {
  const directory = mkdtempSync(join(tmpdir(), "midturn-isolate-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const { cwd, env } = isolate(directory, "http://127.0.0.1:9/v1");
  for (const name of Object.keys(env)) vi.stubEnv(name, "the host's");
  expect(createChildEnvironment(env)).toEqual(env);
  expect(env.ANTHROPIC_BASE_URL).toBe("http://127.0.0.1:9");
  expect(readdirSync(cwd)).toEqual([]);
});
