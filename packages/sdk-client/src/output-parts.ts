import type { DataPart, FilePart, OutputPart, Source } from "@midturn/protocol";

/** The output of an answer other than its text, reasoning and tool calls. */
export interface AnswerParts {
  /** The cited sources, in order. */
  readonly sources: Source[];
  /** The generated files, in order. `getFile` downloads one. */
  readonly files: FilePart[];
  /** The data parts, in order of first appearance. A part with an `id` has its latest value. */
  readonly data: DataPart[];
}

/**
 * Returns the sources, files and data among the output parts of one turn.
 *
 * @example
 * ```ts
 * const { sources } = getAnswerParts(steps.flatMap((step) => step.parts));
 * ```
 */
export function getAnswerParts(parts: readonly Pick<OutputPart, "part">[]): AnswerParts {
  const sources: Source[] = [];
  const files: FilePart[] = [];
  const dataByKey = new Map<string | number, DataPart>();
  for (const [index, { part }] of parts.entries()) {
    if (part.case === "source") sources.push(part.value);
    if (part.case === "file") files.push(part.value);
    if (part.case === "data")
      dataByKey.set(part.value.id ? JSON.stringify([part.value.name, part.value.id]) : index, part.value);
  }
  return { sources, files, data: [...dataByKey.values()] };
}
