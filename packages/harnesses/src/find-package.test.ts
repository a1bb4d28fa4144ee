import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { largePackages } from "./find-package.js";

test("install hints name the versions that are pinned and locked", () => {
  const readJson = (file: string) =>
    JSON.parse(readFileSync(new URL(`../large/${file}`, import.meta.url), "utf8"));
  expect(readJson("package.json").dependencies).toEqual(largePackages);
  expect(readJson("package-lock.json").packages[""].dependencies).toEqual(largePackages);
});
