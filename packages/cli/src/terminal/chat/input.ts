import { UserError } from "../../user-error.js";
import { type SendMode, sendMessage, stopTurn } from "./actions.js";
import { cancelEdit, saveEdit } from "./editing.js";
import type { Input } from "./keys.js";
import { matchCommands, parseCommand } from "./slash-commands.js";
import { type ChatState, listWaitingMessages, runInBackground, showNotification } from "./state.js";

const sendKeys = new Map<string, SendMode>([
  ["tab", "queue"],
  ["ctrl+s", "steer"],
  ["ctrl+g", "steer-now"],
  ["ctrl+x", "interrupt"],
]);

/** Handles a key or text input. It never awaits the host, so the editor stays responsive. */
export function handleInput(chat: ChatState, input: Input): void {
  const { editor, edit } = chat;
  const line = editor.getText();
  const isEmpty = line === "" && chat.files.length === 0;
  const key = "key" in input ? input.key : "";
  if ("text" in input) editor.insertText(input.text);
  else if (key === "escape" && chat.panel) chat.panel = undefined;
  else if (edit && key === "enter") runInBackground(chat, saveEdit(chat, edit));
  else if (edit && (key === "escape" || key === "ctrl+c")) runInBackground(chat, cancelEdit(chat, edit));
  else if (edit) editor.handleKey(input);
  else if (key === "escape" && line === "") runInBackground(chat, stopTurn(chat));
  else if (key === "escape")
    showNotification(chat, "Esc stops the agent only on an empty line. Ctrl+C clears it.", "waiting");
  else if ((key === "ctrl+c" && isEmpty) || (key === "ctrl+d" && line === "")) chat.quit();
  else if (key === "ctrl+c") clearInput(chat, line);
  else if (key === "tab" && /^\/[a-z]*$/.test(line)) completeCommand(chat, line);
  else if (key === "enter" || sendKeys.has(key)) submitLine(chat, line, sendKeys.get(key));
  else editor.handleKey(input);
}

function clearInput(chat: ChatState, line: string): void {
  if (!line) chat.files = [];
  chat.editor.addToHistory(line);
  chat.editor.setText("");
}

function completeCommand({ editor }: ChatState, line: string): void {
  const names = matchCommands(line).map(({ name }) => `/${name} `);
  let commonPrefix = names[0] ?? line;
  while (!names.every((name) => name.startsWith(commonPrefix))) commonPrefix = commonPrefix.slice(0, -1);
  editor.setText(commonPrefix);
}

/** Runs `line` as a command, or sends it. On a synchronous error, restores it to the editor. */
function submitLine(chat: ChatState, line: string, mode: SendMode): void {
  if (!line.trim() && chat.files.length === 0) return;
  chat.panel = undefined;
  const waitingMessages = listWaitingMessages(chat);
  try {
    const parsed = parseCommand(line);
    if (parsed && mode) throw new UserError("Only Enter runs a command.");
    chat.editor.addToHistory(line);
    chat.editor.setText("");
    if (parsed)
      runInBackground(chat, Promise.resolve(parsed.command.run(chat, parsed.argumentText, waitingMessages)));
    else sendMessage(chat, line.replace(/^\/\/(?=\/*[a-z]+(\s|$))/, "/"), mode ?? chat.mode);
  } catch (error) {
    chat.editor.setText(line);
    showNotification(chat, (error as Error).message, "error");
  }
}
