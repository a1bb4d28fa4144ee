import { requirements } from "../gen/requirements.js";
import type { Requirement } from "../requirement.js";

const requirementsById = new Map(requirements.map((requirement) => [requirement.id, requirement]));

/** Returns the requirement with `id`, or `undefined` if there is none. */
export function getRequirement(id: string): Requirement | undefined {
  return requirementsById.get(id);
}

export { type Requirement, requirements };
