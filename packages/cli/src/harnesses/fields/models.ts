import { HarnessError, type TurnContext } from "@midturn/sdk-server";
import type { StepHarnessOptions } from "@midturn/sdk-server/steps";
import { z } from "zod";
import type { HarnessContext } from "../context.js";

/** The value of the option `model` that selects an agent's `model` field. */
const defaultChoice = "default";

/** An agent's models, each converted to the harness-specific type `Value`. */
export interface ModelChoices<Value> {
  /** The harness options that declare the model choices and their context windows. */
  readonly harnessOptions: Pick<StepHarnessOptions, "options" | "contextWindow">;
  readonly defaultValue: Value;
  /** @throws HarnessError if the turn's model was removed from the config after its message was admitted. */
  selectForTurn(turn: TurnContext): Value;
}

/** Creates the `models` field of an agent whose `model` has the schema `modelSchema`. */
export function createModelsField<Model>(
  modelSchema: z.ZodType<Model>,
): z.ZodType<Record<string, Model> | undefined> {
  return z
    .record(z.string().min(1), modelSchema)
    .refine((models) => !Object.hasOwn(models, defaultChoice), {
      path: [defaultChoice],
      error: `the name "${defaultChoice}" is reserved for the agent's model field`,
    })
    .optional()
    .describe(
      "Alternatives to `model`, by name. A message selects one with the option `model`, whose value `default` is `model` itself. Default: none.",
    );
}

/** Calls `convertModel` for `agent.model` and each of `agent.models`, with a context whose errors name that field. */
export async function createModelChoices<Model extends { readonly contextWindow?: number }, Value>(
  agent: { readonly model: Model; readonly models?: Record<string, Model> | undefined },
  context: HarnessContext,
  convertModel: (model: Model, context: HarnessContext) => Value | Promise<Value>,
): Promise<ModelChoices<Value>> {
  const defaultValue = await convertModel(agent.model, context);
  const choices = new Map([[defaultChoice, { model: agent.model, value: defaultValue as Value }]]);
  for (const [name, model] of Object.entries(agent.models ?? {})) {
    const readVariable: HarnessContext["readVariable"] = ([, ...field], variableName) =>
      context.readVariable(["models", name, ...field], variableName);
    choices.set(name, { model, value: await convertModel(model, { ...context, readVariable }) });
  }

  function getChoice({ options: { model: name = defaultChoice } }: TurnContext) {
    const choice = choices.get(name);
    if (choice) return choice;
    throw new HarnessError(
      "harness_start_failed",
      `The agent no longer has the model ${JSON.stringify(name)}.`,
    );
  }
  const modelOption = { choices: [...choices.keys()], description: "The model that answers." };
  return {
    harnessOptions: {
      options: choices.size > 1 ? { model: modelOption } : undefined,
      contextWindow: (turn) => getChoice(turn).model.contextWindow,
    },
    defaultValue,
    selectForTurn: (turn) => getChoice(turn).value,
  };
}
