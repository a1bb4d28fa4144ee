import { create } from "@bufbuild/protobuf";
import {
  type Capabilities,
  CapabilitiesSchema,
  matchesMediaType,
  Receipt,
  Steering,
  SteerPlacement,
} from "@midturn/protocol";
import type { HarnessCapabilities, TurnContext } from "@midturn/sdk-server";

/** Converts a harness's capabilities to their wire form, with defaults applied. */
export function toWireCapabilities(declared: HarnessCapabilities = {}): Capabilities {
  const { features = [], mediaTypes = [], steerMediaTypes = mediaTypes } = declared;
  return create(CapabilitiesSchema, {
    steering: declared.steering ?? Steering.NONE,
    steerPlacement: declared.steerPlacement ?? SteerPlacement.HARNESS_DEFINED,
    receipt: declared.receipt ?? Receipt.INFERRED,
    features: [...features],
    mediaTypes: [...mediaTypes],
    steerMediaTypes: [...steerMediaTypes],
    options: Object.entries(declared.options ?? {}).map(([name, { choices }]) => ({
      name,
      choices: [...choices],
    })),
  });
}

/** Returns the capabilities that `agent` declares to its clients and that `worker` lacks. */
export function getMissingCapabilities(agent: Capabilities, worker: Capabilities): string[] {
  const supportsSteering = agent.steering !== Steering.NONE;
  // Each of these enums lists its stronger values first.
  const isWeaker = (field: "steering" | "steerPlacement" | "receipt") =>
    (worker[field] || Infinity) > agent[field];
  const getMissingMediaTypes = (field: "mediaTypes" | "steerMediaTypes") =>
    agent[field].filter((pattern) => !matchesMediaType(worker[field], pattern));
  return [
    ...(isWeaker("steering") ? [`${Steering[agent.steering]} steering`] : []),
    ...(supportsSteering && isWeaker("steerPlacement")
      ? [`steers ${SteerPlacement[agent.steerPlacement]}`]
      : []),
    ...(isWeaker("receipt") ? [`${Receipt[agent.receipt]} receipts`] : []),
    ...agent.features.filter((feature) => !worker.features.includes(feature)),
    ...agent.options.flatMap(({ name, choices }) => {
      const workerChoices = worker.options.find((option) => option.name === name)?.choices ?? [];
      return choices
        .filter((choice) => !workerChoices.includes(choice))
        .map((choice) => `option ${name}=${choice}`);
    }),
    ...new Set([
      ...getMissingMediaTypes("mediaTypes"),
      ...(supportsSteering ? getMissingMediaTypes("steerMediaTypes") : []),
    ]),
  ];
}

/** Returns the input of a turn to the host, when the turn was stopped before the input was sent. */
export async function returnInput(turn: TurnContext, { features = [] }: HarnessCapabilities): Promise<void> {
  // With `resumes_turns` the host returns it automatically, and tracks whether an earlier run may have exposed it.
  if (features.includes("resumes_turns")) return;
  await turn.emit({ type: "returned", messageIds: turn.input.map(({ id }) => id) });
}
