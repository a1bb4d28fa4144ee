import { type Capabilities, hasFeature } from "@midturn/protocol";
import { createRefusal, createUnsupportedFeatureError, quoteText } from "../refusal.js";

type Options = Readonly<Record<string, string>>;

/** Refuses options that have a name or a choice that the agent does not declare. */
export function checkOptions(options: Options, capabilities: Capabilities): void {
  for (const [name, choice] of Object.entries(options)) {
    if (!hasFeature(capabilities, "message_options"))
      throw createUnsupportedFeatureError(["message_options"]);
    const choices = capabilities.options.find((option) => option.name === name)?.choices;
    if (choices?.includes(choice)) continue;
    const expectedValues = (choices ?? capabilities.options.map((option) => option.name)).map(quoteText);
    const cause = choices ? `choice ${quoteText(choice)} for ${quoteText(name)}` : `name ${quoteText(name)}`;
    throw createRefusal(
      "invalid_request",
      `Invalid options: unknown ${cause}; expected one of ${expectedValues.join(", ")}.`,
    );
  }
}

/** Returns `options` with the default of each declared option that it lacks. */
export function fillDefaultOptions(options: Options, capabilities: Capabilities): Record<string, string> {
  const defaults = capabilities.options.map(({ name, choices }) => [name, choices[0]]);
  return { ...Object.fromEntries(defaults), ...options };
}

/** Whether two sets of options are equal. A message that was stored before an option existed has its default. */
export function areOptionsEqual(first: Options, second: Options, capabilities: Capabilities): boolean {
  return capabilities.options.every(
    ({ name, choices: [defaultChoice] }) =>
      (first[name] ?? defaultChoice) === (second[name] ?? defaultChoice),
  );
}
