import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SharedProcess } from "./shared-process.js";
import { createTemporaryDirectory } from "./testing/harness-host.js";

test.each(["is running", "has exited"])(
  "close waits for a descendant that writes a file after SIGTERM, when the agent %s",
  async (agentState) => {
    const cwd = createTemporaryDirectory();
    const descendant = "trap 'sleep 0.2; touch written; exit' TERM; echo ready; while :; do sleep 0.05; done";
    const sharedProcess = new SharedProcess(
      {
        name: "The agent",
        launchOptions: {
          command: "/bin/sh",
          args: ["-c", `(${descendant}) 2>/dev/null & read line`],
          cwd,
          env: { PATH: process.env.PATH },
        },
        connect: (process) => once(process.stdout, "data").then(() => ({ process })),
      },
      60_000,
    );
    const client = await sharedProcess.withClient(async (client) => client);
    if (agentState === "has exited") {
      client.process.stdin.end();
      await client.process.exited;
    }

    await sharedProcess.close();
    expect(existsSync(join(cwd, "written"))).toBe(true);
  },
);
