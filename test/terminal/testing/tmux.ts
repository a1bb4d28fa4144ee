import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createTemporaryDirectory, midturnPath } from "../../testing/serve.js";
import { expectWithPolling, startAgent } from "./agent.js";

/** Starts a private tmux server with a shell in which `midturn` runs the built command. */
export async function openTerminal({ env = {}, columns = 80, rows = 24 } = {}) {
  if (spawnSync("tmux", ["-V"]).status !== 0) throw new Error("These tests require tmux on PATH.");
  const directory = createTemporaryDirectory();
  writeFileSync(join(directory, "midturn"), `#!/bin/sh\nexec "${process.execPath}" "${midturnPath}" "$@"\n`, {
    mode: 0o755,
  });
  const options = {
    cwd: directory,
    encoding: "utf8",
    env: {
      PATH: `${directory}:${process.env.PATH}`,
      HOME: createTemporaryDirectory(),
      LANG: "C.UTF-8",
      SHELL: "/bin/sh",
      ...env,
    },
  };
  const baseArgs = ["-u", "-S", join(directory, "tmux"), "-f", "/dev/null"];
  const runTmux = (args, input) => execFileSync("tmux", [...baseArgs, ...args], { ...options, input });
  runTmux([
    "new-session",
    "-d",
    "-x",
    `${columns}`,
    "-y",
    `${rows}`,
    "env",
    "PS1=shell$ ",
    "HISTFILE=",
    "bash",
    "--norc",
    "--noprofile",
  ]);
  const close = () => void spawnSync("tmux", [...baseArgs, "kill-server"], options);
  onTestFinished(close);

  function pasteBuffer(text, flags) {
    runTmux(["load-buffer", "-"], text);
    runTmux(["paste-buffer", "-d", ...flags]);
  }
  const captureScreen = (...flags) => runTmux(["capture-pane", "-p", ...flags]);
  const terminal = {
    directory,
    captureScreen,
    close,
    press: (...keys) => void runTmux(["send-keys", ...keys]),
    type: (text) => pasteBuffer(text, []),
    /** Pastes `text`, as a bracketed paste if the program enabled that mode. */
    paste: (text) => pasteBuffer(text, ["-p"]),
    enter: (text) => pasteBuffer(`${text}\r`, []),
    resize: (width, height) => void runTmux(["resize-window", "-x", `${width}`, "-y", `${height}`]),
    queryFormat: (format) => runTmux(["display-message", "-p", format]).trim(),
    waitForText: (expected) => expectWithPolling(() => captureScreen()).toMatch(expected),
    waitForNoText: (expected) => expectWithPolling(() => captureScreen()).not.toMatch(expected),
    /** Starts the chat, and waits until it accepts input. */
    async startChat(args = "s") {
      terminal.enter(`midturn chat ${args}`);
      await terminal.waitForText(/^Enter /m);
      return terminal;
    },
  };
  await terminal.waitForText("shell$");
  return terminal;
}

/** Opens the chat on session `s`, sends a first message, and leaves its model request open. */
export async function startChatMidTurn(options = {}, args = "s") {
  const agent = await startAgent(options);
  const terminal = await (await openTerminal(agent)).startChat(args);
  terminal.enter("first");
  const request = await agent.model.nextRequest();
  request.text("Working on it");
  await terminal.waitForText("Working on it");
  /** Queues messages with Tab, and waits until the host has acknowledged each. */
  async function queueMessages(...texts) {
    for (const text of texts) {
      terminal.type(`${text}\t`);
      await terminal.waitForText(new RegExp(`^\\d+ ${text} +queued`, "m"));
    }
  }
  return { ...agent, terminal, request, queueMessages, session: agent.client.session("s") };
}
