import { expect, it } from "vitest";
import { certifyFaultyHost } from "./certify-faulty-host.js";
import { rewriteField } from "./faults/builders.js";

it("onCase receives a result without the bearer token", { timeout: 60_000 }, async () => {
  const results = [];
  await certifyFaultyHost(
    rewriteField("textDelta", () => ({ text: "owner-token" })),
    { token: "owner-token", select: ["stream/malformed-cursor"], onCase: (result) => results.push(result) },
  );
  expect(JSON.stringify(results)).toContain("HIDDEN");
  expect(JSON.stringify(results)).not.toContain("owner-token");
});
