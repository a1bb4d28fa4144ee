import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@midturn/sdk-client";
import { expect, it } from "vitest";
import { expectWithPolling } from "./terminal/testing/agent.js";
import { openTerminal } from "./terminal/testing/tmux.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  fileServerConfig,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

it.each([
  ["Ctrl+C", (terminal) => terminal.press("C-c")],
  ["closing the terminal", (terminal) => terminal.close()],
])("lets a running stdio tool finish after %s", async (_, interrupt) => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const config = createLoopConfig(provider, { mcpServers: { files: fileServerConfig } });
  const dataDirectory = createTemporaryDirectory();
  const terminal = await openTerminal({ env: { MIDTURN_TOKEN: token, DUMMY_KEY: "dummy-key" } });
  writeFileSync(join(terminal.directory, "config.json"), JSON.stringify(config));
  terminal.enter(`midturn serve --config config.json --port 0 --log-level warn --data ${dataDirectory}`);
  await terminal.waitForText("Data directory");
  const [url] = /http:\S+/.exec(terminal.captureScreen());

  (await createClient({ url, token }).createSession()).send("Run the tool");
  const request = await model.nextRequest();
  request.toolCall({ name: "wait_for_file" });
  request.finish();
  await expectWithPolling(() => existsSync(join(terminal.directory, "started"))).toBe(true);

  interrupt(terminal);
  const getReadyStatus = () =>
    fetch(`${url}/readyz`).then(
      ({ status }) => status,
      () => "closed",
    );
  await expectWithPolling(getReadyStatus).toBe(503);
  writeFileSync(join(terminal.directory, "release"), "");
  // The write-ahead log is removed when the host closes the database, which also releases its lock.
  await expectWithPolling(() => existsSync(join(dataDirectory, "midturn.db-wal"))).toBe(false);

  await startMidturnHost({ config, args: ["--data", dataDirectory] });
  expect((await model.nextRequest()).items.at(-1)).toMatchObject({ type: "tool_result", text: "released" });
});
