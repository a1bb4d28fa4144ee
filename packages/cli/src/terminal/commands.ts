import { Command, InvalidArgumentError, Option } from "commander";
import { collectValues, createIntegerParser, parseNonEmpty } from "../option-values.js";
import { createDataOption } from "../storage/store-options.js";
import { defaultUrl } from "./default-url.js";
import { runAndExit } from "./exit.js";

const exitCodesHelp = `
Exit codes:
  0  success
  1  rejected: invalid input, a wrong token, or a refusal by the host
  2  no response from the host
  3  stored, but not fully answered: held, failed or stopped
  4  waiting for an approval or for input`;

/** Creates `midturn chat`, `send`, `sessions` and `tail`. Each imports its implementation lazily. */
export function createTerminalCommands(): Command[] {
  return [createChatCommand(), createSendCommand(), createSessionsCommand(), createTailCommand()].map(
    addConnectionOptions,
  );
}

function createChatCommand(): Command {
  return addSendOptions(new Command("chat"))
    .description("Chat with an agent. The input stays enabled during a turn. Piped lines are sent in order.")
    .argument("[session]", "the session to open or create (default: a new one)", parseNonEmpty)
    .action((id, options) =>
      runAndExit(async () => {
        const isInteractive = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
        const { runChat } = await (isInteractive ? import("./chat/chat.js") : import("./piped-chat.js"));
        await runChat(id, options);
      }),
    );
}

function createSendCommand(): Command {
  return addSendOptions(new Command("send"))
    .description("Send one message and print the answer.")
    .argument("[text...]", "the message (default, or -: standard input)")
    .option("-s, --session <id>", "the session to use or create (default: a new one)", parseNonEmpty)
    .option("--attach <file>", "attach a file; may be repeated", collectValues)
    .addOption(
      new Option("--fallback <action>", "for a steer that cannot join its turn (default: queue)").choices([
        "queue",
        "interrupt",
        "fail",
      ]),
    )
    .option(
      "--id <id>",
      "the message id, an idempotency key that makes the command safe to retry",
      parseNonEmpty,
    )
    .option(
      "--replaces <id>",
      "remove this delivered message and all that follows it, then send",
      parseNonEmpty,
    )
    .addOption(
      new Option(
        "--regenerate",
        "resend the latest message, or that of --replaces, for a new answer",
      ).conflicts(["attach", "mode", "fallback"]),
    )
    .option("--no-wait", "print the message's id and state once it is stored, and exit")
    .option("--json", "print one JSON object")
    .action((textArguments, options) =>
      runAndExit(async () => (await import("./send.js")).runSend(textArguments, options)),
    );
}

function createSessionsCommand(): Command {
  return new Command("sessions")
    .description("List the sessions, newest first.")
    .option("--json", "print a JSON array")
    .action((options) => runAndExit(async () => (await import("./sessions.js")).runSessions(options)));
}

function createTailCommand(): Command {
  return new Command("tail")
    .description("Print a session's conversation, and follow it.")
    .argument("<session>", "the session's id", parseNonEmpty)
    .option("--new", "print only new events")
    .addOption(new Option("--no-follow", "exit once caught up").conflicts("new"))
    .option("--json", "print the session's events, one JSON object per line")
    .action((id, options) => runAndExit(async () => (await import("./tail.js")).runTail(id, options)));
}

function addSendOptions(command: Command): Command {
  const mode = new Option(
    "--mode <mode>",
    "how to route a message during a turn (default: the agent's setting)",
  );
  const approvals = new Option(
    "--approvals <policy>",
    "how a script handles an approval or an input request",
  );
  return command
    .option("--agent <name>", "the agent of a new session (default: the host's first)", parseNonEmpty)
    .addOption(mode.choices(["queue", "steer", "steer-now", "interrupt", "if-idle", "collect", "context"]))
    .option(
      "--option <name=value>",
      "choose a message option, such as model=large; may be repeated",
      collectMessageOption,
    )
    .option("--import <file>", "start the new session from a JSON array of { role, content }", parseNonEmpty)
    .addOption(
      new Option("--fork <session>", "start the new session from a copy of this session")
        .argParser(parseNonEmpty)
        .conflicts("import"),
    )
    .option("--fork-before <id>", "end the copy before this delivered message", parseNonEmpty)
    .addOption(approvals.choices(["exit", "wait", "deny"]).default("exit"));
}

function collectMessageOption(
  text: string,
  previous: Record<string, string> | undefined,
): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError("Expected name=value.");
  return { ...previous, [name]: value };
}

/** Adds `--url` and `--data`, which select a host and its token. */
export function addHostOptions(command: Command): Command {
  return command
    .addOption(new Option("--url <url>", "the host's address").env("MIDTURN_URL").default(defaultUrl))
    .addOption(createDataOption())
    .addHelpText("after", "\nMIDTURN_TOKEN sets the token, and overrides the one in the data directory.");
}

function addConnectionOptions(command: Command): Command {
  return addHostOptions(command)
    .option(
      "--retry-for <seconds>",
      "how long to retry after the host becomes unreachable",
      createIntegerParser(0, 999_999),
      30,
    )
    .addHelpText("after", exitCodesHelp);
}
