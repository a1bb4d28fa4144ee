/** Trusted strings and literals. Values from a host or a report must be literals, which renderers escape. */
export type Text = readonly (string | { readonly literal: string })[];

/** A certification result. Its strings are trusted. */
export interface ResultCell {
  readonly result: string;
  readonly reason: string;
  readonly severity: "good" | "warning" | "bad";
}

/** A table cell. */
export type Cell = Text | ResultCell;

/** A format-independent block of a guide. */
export type Block =
  | { readonly heading: Text; readonly level: 1 | 2 | 3 }
  | { readonly paragraph: Text }
  | { readonly quotation: string }
  | { readonly columns: readonly string[]; readonly rows: readonly (readonly Cell[])[] }
  | { readonly code: string; readonly language: "sh" | "js" };

/** Template tag that converts each value to a literal, and each array to comma-separated literals. */
export function text(
  strings: TemplateStringsArray,
  ...values: (string | number | readonly string[])[]
): Text {
  return strings.flatMap((string, index) => [
    string,
    ...[values[index] ?? []]
      .flat()
      .flatMap((value, itemIndex) => [itemIndex > 0 ? ", " : "", { literal: `${value}` }]),
  ]);
}
