import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import {
  callTool,
  expectWithPolling,
  getUserTexts,
  startAgent,
  startHarnessAgent,
  startMockAgent,
} from "./testing/agent.js";
import { endingsHarness } from "./testing/endings-harness.js";
import { openTerminal, startChatMidTurn } from "./testing/tmux.js";

vi.setConfig({ testTimeout: 90_000 });

test("shows a compaction, a warning and a truncated answer, with control characters escaped", async () => {
  const terminal = await (await openTerminal(await startHarnessAgent(endingsHarness))).startChat();
  terminal.enter("complete");
  await terminal.waitForText("≡ context compacted: <u>Earlier</u> ␛[31mwork");
  await terminal.waitForText('The MCP server "notes" is unavailable: ␛[2J');
  terminal.enter("length");
  await terminal.waitForText(/Answer…\s+■ truncated: /);
});

test("the input handles edits, wide characters and history while output streams", async () => {
  const { terminal, request, session } = await startChatMidTurn();
  for (const [index, keys] of ["你好", " wörld", "\x1b[D\x1b[D\x1b[D", "\x7fo"].entries()) {
    terminal.type(keys);
    request.text(` piece${index}`);
    await terminal.waitForText(`piece${index}`);
  }
  await terminal.waitForText("› 你好 world\n");
  await expectWithPolling(() => terminal.queryFormat("#{cursor_x}")).toBe("9");

  terminal.press("Tab", "Up", "Up");
  await terminal.waitForText("› first\n");
  terminal.press("Down");
  await terminal.waitForText("› 你好 world\n");
  await expectWithPolling(async () => (await session.get()).queue).toHaveLength(1);
});

test("a paste is sent verbatim as one message, including commands and control characters", async () => {
  const agent = await startAgent();
  const terminal = await (await openTerminal(agent)).startChat();
  const text = "line one\n\tline two\n/quit\n\x1b[31mred\x03";
  terminal.paste(text);
  await terminal.waitForText("› line one\n      line two\n  /quit\n  ␛[31mred␃\n");
  terminal.press("Enter");
  expect(getUserTexts(await agent.model.nextRequest())).toEqual([text]);
});

test("the input stays usable after a paste of 240,000 characters", async () => {
  const agent = await startAgent();
  const terminal = await (await openTerminal(agent)).startChat();
  const text = `${"päivää 世界 ".repeat(10_000)}\n${"a line\n".repeat(20_000)}the end`;
  terminal.paste(text);
  terminal.type("!");
  await terminal.waitForText(/^⋮ a line.*the end!/ms);
  terminal.press("Enter");
  expect(getUserTexts(await agent.model.nextRequest())).toEqual([`${text}!`]);
});

test("the conversation and the input are rewrapped when the terminal is resized", async () => {
  const { terminal, request } = await startChatMidTurn();
  request.text(" with a good many words that will not fit");
  terminal.type("一二三四五六七八九十一二三四五六七八九十");
  await terminal.waitForText(/will not fit.*十\n/s);
  terminal.resize(30, 16);
  await terminal.waitForText(/^ {2}Working on it with a good\n {2}many words that will not fit\n/m);
  await terminal.waitForText(/^› 一二三四五六七八九十一二三\n {2}四五六七八九十\n─{30}\n/m);
  await expectWithPolling(() => terminal.queryFormat("#{cursor_x},#{cursor_y}")).toBe("16,12");
  terminal.resize(100, 30);
  await terminal.waitForText(/it with a good many words that will not fit\n.*^─{100}\n/ms);
});

test("keeps the scroll position while output streams, and loads older pages", async () => {
  const agent = await startMockAgent();
  const session = await agent.client.createSession({ id: "s" });
  for (let turnNumber = 1; turnNumber <= 40; turnNumber++)
    session.send(`question ${turnNumber}.`, { mode: "queue" });
  for (let turnNumber = 1; turnNumber < 40; turnNumber++) {
    const { emitText, finish } = await agent.waitForTurn(turnNumber);
    await emitText(`answer ${turnNumber}.`);
    finish();
  }
  const lastTurn = await agent.waitForTurn(40);
  const terminal = await (await openTerminal(agent)).startChat();
  await terminal.waitForText("question 40.");
  terminal.press("PageUp");
  await terminal.waitForText("more below");
  const [visibleText, hiddenLineCount] = terminal.captureScreen().split(/── working · (\d+)/);
  await lastTurn.emitText("fresh\nwords");
  await terminal.waitForText(`${visibleText}── working · ${Number(hiddenLineCount) + 3} more below`);

  await expectWithPolling(() => {
    terminal.press("PageUp");
    return terminal.captureScreen();
  }).toContain("question 1.");
  terminal.press("Enter");
  await terminal.waitForText("fresh");
});

test("escapes control sequences from users, models and tools", async () => {
  const withControlCharacters = (author) => `${author}\x1b]2;owned\x07\x1b[2J\r\x9b31m\u202e`;
  const getEscapedText = (author) => `${author}␛]2;owned␇␛[2J␍<U+009B>31m<U+202E>`;
  const { terminal, request, session } = await startChatMidTurn();
  request.text(`\n${withControlCharacters("model")}`);
  (await callTool(request).started()).release(withControlCharacters("tool"));
  await session.update({ title: withControlCharacters("title") });
  session.send(withControlCharacters("person"), { mode: "queue" });
  for (const author of ["model", "tool", "title", "person"])
    await terminal.waitForText(getEscapedText(author));
  expect(terminal.queryFormat("#{pane_title}")).not.toContain("owned");
});

test("prints color codes unless NO_COLOR is set", async () => {
  const { env } = await startMockAgent();
  const colorTerminal = await (await openTerminal({ env })).startChat();
  const noColorTerminal = await (await openTerminal({ env: { ...env, NO_COLOR: "1" } })).startChat();
  expect(colorTerminal.captureScreen("-e")).toContain("\x1b[");
  expect(noColorTerminal.captureScreen("-e")).not.toContain("\x1b[");
});

describe("the terminal is restored, and the draft is printed", () => {
  const getTerminalModes = (terminal) => terminal.queryFormat("#{alternate_on} #{cursor_flag} #{wrap_flag}");
  const crashHookEnv = `NODE_OPTIONS='--import=data:text/javascript,process.on(%22SIGUSR2%22,()=>{throw%20Error(%22boom%22)})'`;
  const createSignalSender = (name) => (terminal) =>
    process.kill(Number(readFileSync(join(terminal.directory, "pid"), "utf8")), name);

  test.for([
    ["after SIGTERM", createSignalSender("SIGTERM"), 143],
    ["after SIGINT", createSignalSender("SIGINT"), 130],
    ["after SIGHUP", createSignalSender("SIGHUP"), 129],
    ["after a crash", createSignalSender("SIGUSR2"), 1],
  ])("%s", async ([, terminate, code]) => {
    const terminal = await openTerminal({ ...(await startMockAgent()), columns: 120, rows: 40 });
    // Use a subshell, because an interactive shell would reset the terminal itself.
    const chatCommand = `sh -c 'echo $$ >pid; exec midturn chat s'`;
    terminal.enter(
      `(a=$(stty -g); ${crashHookEnv} ${chatCommand}; c=$?; [ $a = $(stty -g) ] && echo "restored $c")`,
    );
    await terminal.waitForText(/^Enter /m);
    terminal.type("my words");
    await terminal.waitForText("› my words");
    expect(getTerminalModes(terminal)).toBe("1 1 0");
    terminate(terminal);
    await terminal.waitForText(new RegExp(`Not sent:\nmy words\n.*restored ${code}`, "s"));
    expect(getTerminalModes(terminal)).toBe("0 1 1");
  });

  test("on exit while the host is down", async () => {
    const { terminal, host } = await startChatMidTurn();
    await host.kill();
    await terminal.waitForText("reconnecting…");
    terminal.type("my words\r\x04");
    await terminal.waitForText(/May not have been sent:\nmy words\n\n.*To resume: midturn chat s\nshell\$/);
    expect(getTerminalModes(terminal)).toBe("0 1 1");
  });

  test("on Ctrl+Z, until fg resumes the chat", async () => {
    const { terminal } = await startChatMidTurn();
    terminal.type("my words\x1a");
    await terminal.waitForText(/Stopped.*\nshell\$/);
    expect(getTerminalModes(terminal)).toBe("0 1 1");
    terminal.enter("fg");
    await terminal.waitForText(/Working on it.*› my words/s);
    terminal.press("C-c", "C-c");
    await terminal.waitForText("The agent is still running.");
  });
});

test("send streams its answer to a terminal", async () => {
  const agent = await startAgent();
  const terminal = await openTerminal(agent);
  terminal.enter("midturn send -s s hello; echo code $?");
  const request = await agent.model.nextRequest();
  request.text("So far");
  await terminal.waitForText("So far");
  request.reply(", so good.");
  await terminal.waitForText("So far, so good.\ncode 0");
});
