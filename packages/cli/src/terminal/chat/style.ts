import type { Tone } from "@midturn/sdk-client/labels";

/** A text style: plain, bold, dim, the user's color, or a status tone. */
export type Style = "plain" | "bold" | "dim" | "user" | Tone;

// Use only the terminal's palette colors, which are legible on its background.
const sgrCodes: Record<Style, string> = {
  plain: "",
  bold: "1",
  dim: "2",
  user: "1;36",
  waiting: "2",
  active: "36",
  done: "32",
  attention: "33",
  error: "31",
};

/** Applies `style` to escaped text, unless `NO_COLOR` is set. */
export function applyStyle(style: Style, text: string): string {
  return process.env.NO_COLOR || !sgrCodes[style] || !text ? text : `\x1b[${sgrCodes[style]}m${text}\x1b[0m`;
}
