import { program } from "../../packages/cli/dist/program.js";
import { escapeTags, formatCode, formatFencedBlock, formatTable, joinBlocks } from "../markdown.js";

/** Renders each command from its `--help` metadata. */
export function renderCommandReference() {
  return joinBlocks(program.commands.map(renderCommand));
}

function renderCommand(command) {
  const help = command.createHelp();
  const formatDescription = (text) =>
    escapeTags(text.replace(/^./, (first) => first.toUpperCase()).replace(/[*_]/g, "\\$&"));
  const rows = [
    ...help
      .visibleArguments(command)
      .map((argument) => [argument.name(), help.argumentDescription(argument)]),
    ...command.options
      .filter(({ hidden }) => !hidden)
      .map((option) => [option.flags, help.optionDescription(option)]),
  ];
  const notes = getHelpNotes(command);
  return [
    `## ${formatCode(command.name())}`,
    escapeTags(command.description()),
    formatFencedBlock("text", help.commandUsage(command)),
    formatTable(
      ["Argument", "Meaning"],
      rows.map(([term, description]) => [formatCode(term), formatDescription(description)]),
    ),
    notes && formatFencedBlock("text", notes),
  ];
}

// Commander exposes the text of `addHelpText` only by printing it.
function getHelpNotes(command) {
  let helpText = "";
  command
    .configureOutput({ writeOut: (text) => (helpText += text), getOutHasColors: () => false })
    .outputHelp();
  return helpText.replace(command.helpInformation(), "").trim();
}
