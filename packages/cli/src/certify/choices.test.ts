import { expect, it } from "vitest";
import { harnessNames } from "./choices.js";
import { harnessSetups } from "./harnesses.js";

it("lists exactly the harnesses that have a setup", () => {
  expect(harnessNames).toEqual(Object.keys(harnessSetups));
});
