import { z } from "zod";
import type { TurnContext } from "../../harness.js";
import { getSavedField, saveField } from "../saved-state.js";

const savedFieldKey = "mcpRoutes";
const routesSchema = z.array(z.object({ name: z.string(), server: z.string(), tool: z.string() }));

/** The MCP server and tool that a name in the model's tool list refers to. */
export interface ToolRoute {
  readonly name: string;
  readonly server: string;
  readonly tool: string;
}

/**
 * Returns the saved routes of a resumed turn's calls. Names depend on which servers are available, so without
 * these, an approved call could run on another server that has a tool of the same name.
 */
export function loadResumedRoutes(turn: TurnContext): ToolRoute[] {
  if (turn.resumedCalls.length === 0) return [];
  return routesSchema.safeParse(getSavedField(turn, savedFieldKey)).data ?? [];
}

/** Returns a function that adds a route to the session's `saved` state, and resolves after the commit. */
export function createRouteSaver(turn: TurnContext): (route: ToolRoute) => Promise<void> {
  const mcpRoutes = loadResumedRoutes(turn);
  let committed = Promise.resolve();
  return (route) => {
    if (mcpRoutes.some(({ name }) => name === route.name)) return committed;
    mcpRoutes.push(route);
    committed = saveField(turn, savedFieldKey, mcpRoutes);
    return committed;
  };
}
