import { InvalidArgumentError } from "commander";

/** Creates an option parser that accepts an integer from `min` to `max`, inclusive. */
export function createIntegerParser(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Expected an integer from ${min} to ${max}.`);
  };
}

/** Parses a TCP port number. */
export const parsePort: (text: string) => number = createIntegerParser(0, 65_535);

/** Rejects an empty value, so that an unset shell variable does not silently select a default. */
export function parseNonEmpty(text: string): string {
  if (!text) throw new InvalidArgumentError("Expected a non-empty value.");
  return text;
}

/** Collects the values of a repeatable option. */
export function collectValues(value: string, previousValues: string[] = []): string[] {
  return [...previousValues, value];
}
