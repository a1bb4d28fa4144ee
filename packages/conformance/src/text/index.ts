export {
  createTerminalEscaper,
  escapeControlCharacters,
  escapeForTerminal,
  escapeForTerminalLine,
  escapeToSingleLine,
  formatJsonLine,
} from "./control-characters.js";
export { type Markup, type MarkupValue, markup } from "./markup.js";
export { redactCredentials, redactValues } from "./secrets.js";
export { quoteShellArguments } from "./shell-quote.js";
