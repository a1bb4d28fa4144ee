import { expect, test } from "vitest";
import { createSelection, findUnmatchedGlobs } from "./selection.js";

const ids = ["steer/now", "steer/now-again", "steering/x", "stop/now"];

test.each([
  [[], ids],
  [["steer"], ["steer/now", "steer/now-again"]],
  [["steer/now"], ["steer/now"]],
  [["*/now"], ["steer/now", "stop/now"]],
  [
    ["**again", "st?p/"],
    ["steer/now-again", "stop/now"],
  ],
  [["!steer"], ["steering/x", "stop/now"]],
  [["steer.now", "(", "[a-z]*"], []],
])("%j selects %j", (globs, expectedIds) => {
  expect(ids.filter(createSelection(globs))).toEqual(expectedIds);
});

test("finds the globs that match no id", () => {
  expect(findUnmatchedGlobs(["steer", "stir", "!stpo"], ids)).toEqual(["stir", "!stpo"]);
});
