import { create } from "@bufbuild/protobuf";
import { CapabilitiesSchema, Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import { expect, it } from "vitest";
import { fullLevelFeatures } from "../needs.js";
import { evaluateLevels } from "./levels.js";

const capabilities = create(CapabilitiesSchema, {
  steering: Steering.NATIVE,
  steerPlacement: SteerPlacement.AFTER_TOOL_RESULTS,
  receipt: Receipt.MODEL_REQUEST,
  features: [...fullLevelFeatures],
});

it.each([
  [["tools"], { outcome: "passed" }, ["core", "steering", "durable", "full"]],
  [["tools"], { outcome: "not_run" }, []],
  [["approvals", "approval tool"], { outcome: "not_run" }, ["core", "steering", "durable"]],
  [["interrupt"], { outcome: "not_run", unselected: true }, []],
  [["interrupt"], { outcome: "not_run", timedOut: true }, []],
  [["compaction"], { outcome: "not_run", unselected: true }, []],
  [["rewind"], { outcome: "not_applicable", unselected: true }, ["core", "steering", "durable", "full"]],
])("a case that needs %j, with the result %j, certifies %j", (needs, result, expectedLevels) => {
  const levels = evaluateLevels({ capabilities }, new Map([[{ needs }, result]]), undefined);
  expect(levels.filter(({ status }) => status === "certified").map(({ level }) => level)).toEqual(
    expectedLevels,
  );
});
