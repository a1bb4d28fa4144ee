import { escapeControlCharacters } from "./control-characters.js";

/** HTML or XML that needs no further escaping. */
export interface Markup {
  /** The HTML or XML. */
  readonly source: string;
}

/** A value that `markup` can interpolate. `false` and `undefined` render as nothing. */
export type MarkupValue = string | number | Markup | false | undefined | readonly MarkupValue[];

function renderValue(value: MarkupValue): string {
  if (value === false || value === undefined) return "";
  if (typeof value === "object") return "source" in value ? value.source : value.map(renderValue).join("");
  return escapeControlCharacters(`${value}`).replace(/[&<>"'\n]/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** A template tag for HTML and XML. It escapes every interpolated value that is not itself `Markup`. */
export function markup(strings: TemplateStringsArray, ...values: MarkupValue[]): Markup {
  return { source: String.raw({ raw: strings }, ...values.map(renderValue)) };
}
