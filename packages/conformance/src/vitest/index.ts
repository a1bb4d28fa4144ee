import { beforeAll, describe, it } from "vitest";
import { certifyHost, listHostCases } from "../host/certify-host.js";
import type { CertifyHostOptions } from "../host/options.js";
import { getExitCode, isUnexpectedFailure } from "../known-failing.js";
import { renderFailure, renderText } from "../reports/index.js";
import type { RunResult } from "../result.js";

/**
 * Runs the host suite once, and registers a vitest test for each selected case. Cases that are not applicable or not
 * run, advisory failures and known failures are skipped with a reason. A final test fails if `midturn certify` would
 * exit with a nonzero code.
 *
 * @param prepare Returns options that are available only after earlier hooks have run, such as a URL.
 * @example
 * describeHost("my host", { command: ["node", "my-host.js"] });
 */
export function describeHost(
  name: string,
  options: CertifyHostOptions,
  prepare?: () => CertifyHostOptions | Promise<CertifyHostOptions>,
): void {
  describe(name, () => {
    let runResult: RunResult;
    // Disable the hook timeout, because every wait in the suite has its own timeout.
    beforeAll(async () => {
      runResult = await certifyHost({ ...options, ...(await prepare?.()) });
    }, 0);

    for (const { id } of listHostCases(options)) {
      it(id, ({ skip }) => {
        const result = runResult.cases.find((other) => other.id === id);
        if (!result)
          throw new Error(`The run has no case ${id}. Select cases in the options, not in prepare.`);
        if (isUnexpectedFailure(result)) throw new Error(renderFailure(result));
        if (result.outcome === "failed") skip(result.advisory ? "advisory case failed" : "known to fail");
        if (result.outcome !== "passed") skip(`${result.outcome.replace("_", " ")}: ${result.reason}`);
      });
    }

    it("the run exits with code 0", () => {
      if (getExitCode(runResult, runResult) !== 0) throw new Error(renderText(runResult, { color: false }));
    });
  });
}
