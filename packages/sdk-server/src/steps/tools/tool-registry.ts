import type { LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import { ToolOutcome } from "@midturn/protocol";
import type { ToolSet } from "ai";
import { HarnessError, type TurnContext } from "../../harness.js";
import { type PerTurn, resolvePerTurn } from "../per-turn.js";
import { adaptClientTool, type ClientToolOptions } from "./client-tool.js";
import { adaptCodeTool } from "./code-tool.js";
import type { McpServerOptions } from "./mcp-options.js";
import type { McpServer } from "./mcp-server.js";
import { importMcpServer } from "./peers.js";
import type { RegisteredTool, RunningCall } from "./tool.js";
import { createRouteSaver, loadResumedRoutes, type ToolRoute } from "./tool-routes.js";

/** The registered tools of one turn. */
export interface TurnTools {
  /** Keyed by the name that the model receives. */
  readonly byName: ReadonlyMap<string, RegisteredTool>;
  /** The definitions for a request. `undefined` if there are none, since some providers reject an empty list. */
  readonly definitions: LanguageModelV4FunctionTool[] | undefined;
}

/** An agent's tools, from code and from MCP servers. */
export interface ToolRegistry {
  /**
   * Returns the current tools. For an MCP server that is unavailable, it reports the custom event
   * `mcp_server_unavailable`, and adds a placeholder tool that informs the model.
   *
   * @param options.resumesTurns - Whether the harness has `resumes_turns`. The registry then waits for servers in a
   * resumed turn, and uses the session's `saved` state to record the server of each call that waits for a user.
   * @throws HarnessError if a tool is invalid or a `required` MCP server is unavailable.
   */
  loadTools(turn: TurnContext, options?: { resumesTurns?: boolean }): Promise<TurnTools>;
  /** Disconnects from the MCP servers, and terminates those that run as child processes. */
  close(): Promise<void>;
}

/** One MCP server's tools, or the reason why it is unavailable. */
interface ServerListing {
  readonly name: string;
  readonly server: McpServer;
  readonly tools: readonly RegisteredTool[];
  readonly errorMessage?: string;
}

/** Creates a tool registry. It connects to an MCP server on the first `loadTools`. */
export function createToolRegistry(
  codeTools: PerTurn<ToolSet | undefined>,
  mcpServers: Readonly<Record<string, McpServerOptions>>,
  clientTools: Readonly<Record<string, ClientToolOptions>> = {},
): ToolRegistry {
  const servers = Object.entries(mcpServers).map(([name, options]) => ({
    name,
    isRequired: options.required === true,
    instance: importMcpServer().then(({ McpServer }) => new McpServer(options)),
  }));
  // A missing package must fail each turn that needs it, without an unhandled rejection.
  const settledServers = Promise.allSettled(servers.map(({ instance }) => instance));
  const adaptedToolSets = new WeakMap<ToolSet, Promise<RegisteredTool[]>>();

  async function listLocalTools(turn: TurnContext): Promise<RegisteredTool[]> {
    const toolSet = (await resolvePerTurn(codeTools, turn)) ?? {};
    const adaptedTools = await adaptedToolSets.getOrInsertComputed(toolSet, () =>
      Promise.all(Object.entries(toolSet).map(([name, tool]) => adaptCodeTool(name, tool))).catch((cause) =>
        throwStartError("The agent's tools are invalid", cause),
      ),
    );
    return [
      ...adaptedTools,
      ...Object.entries(clientTools).map(([name, tool]) => adaptClientTool(name, tool)),
    ];
  }

  function listServers(signal: AbortSignal, shouldRetry: boolean): Promise<ServerListing>[] {
    return servers.map(async ({ name, isRequired, instance }) => {
      const prefix = `The MCP server ${JSON.stringify(name)} is unavailable`;
      const server = await instance.catch((cause) => throwStartError(prefix, cause));
      try {
        return { name, server, tools: await server.listTools(signal, shouldRetry) };
      } catch (cause) {
        if (isRequired || signal.aborted) throwStartError(prefix, cause);
        return { name, server, tools: [], errorMessage: `${prefix}: ${(cause as Error).message}` };
      }
    });
  }

  return {
    async loadTools(turn, { resumesTurns = false } = {}) {
      const isResumed = resumesTurns && (turn.input.length === 0 || turn.resumedCalls.length > 0);
      const [localTools, ...listings] = await Promise.all([
        listLocalTools(turn),
        ...listServers(turn.signal, isResumed),
      ]);
      for (const { name: server, errorMessage: message } of listings) {
        if (message)
          await turn.emit({ type: "custom", name: "mcp_server_unavailable", value: { server, message } });
      }

      const byName = resumesTurns
        ? assignNames(localTools, listings, loadResumedRoutes(turn), createRouteSaver(turn))
        : assignNames(localTools, listings, []);
      const definitions = [...byName].map(([name, { definition }]) => ({ ...definition, name }));
      return { byName, definitions: definitions.length > 0 ? definitions : undefined };
    },
    async close() {
      await Promise.all(
        (await settledServers).map((server) => server.status === "fulfilled" && server.value.close()),
      );
    },
  };
}

/** Returns the tools by unique name. A name in `fixedRoutes` refers only to that route's tool. */
function assignNames(
  localTools: readonly RegisteredTool[],
  listings: readonly ServerListing[],
  fixedRoutes: readonly ToolRoute[],
  saveRoute?: (route: ToolRoute) => Promise<void>,
): Map<string, RegisteredTool> {
  const byName = new Map<string, RegisteredTool>();
  const isUsed = (name: string) => byName.has(name) || fixedRoutes.some((route) => route.name === name);
  for (const tool of localTools) byName.set(findUniqueName(isUsed, "code", tool.definition.name), tool);

  for (const { name: serverName, server, tools, errorMessage } of listings) {
    const routes = fixedRoutes.filter((route) => route.server === serverName);
    // The server may be available by the time that the user approves a resumed call.
    const serverTools = errorMessage
      ? routes.flatMap(({ tool }) => server.getUnlistedTool(tool) ?? [])
      : tools;
    for (const tool of serverTools) {
      const toolName = tool.definition.name;
      const name =
        routes.find((route) => route.tool === toolName)?.name ?? findUniqueName(isUsed, serverName, toolName);
      byName.set(name, {
        ...tool,
        async prepare(...parameters) {
          const preparedCall = await tool.prepare(...parameters);
          const route = { name, server: serverName, tool: toolName };
          if (preparedCall.needsApproval) await saveRoute?.(route);
          const requestInputOnRoute =
            (call: RunningCall): RunningCall["requestInput"] =>
            async (request) => {
              await saveRoute?.(route);
              return call.requestInput(request);
            };
          return {
            ...preparedCall,
            run: (call) => preparedCall.run({ ...call, requestInput: requestInputOnRoute(call) }),
          };
        },
      });
    }
    if (!errorMessage) continue;
    const placeholder = createPlaceholderTool(serverName, errorMessage);
    byName.set(findUniqueName(isUsed, serverName, placeholder.definition.name), placeholder);
  }
  return byName;
}

/** Creates a tool that reports an unavailable server. Every driver lets the host extend the tool list. */
function createPlaceholderTool(serverName: string, errorMessage: string): RegisteredTool {
  return {
    definition: {
      type: "function",
      name: `unavailable_${serverName}`,
      description:
        `The MCP server ${JSON.stringify(serverName)} is unavailable, so its tools are missing in this turn. ` +
        "If the task needs them, tell the user. This tool only returns the cause.",
      inputSchema: { type: "object", properties: {} },
    },
    prepare: async () => ({
      needsApproval: false,
      run: async () => ({ outcome: ToolOutcome.ERROR, output: errorMessage }),
    }),
  };
}

function throwStartError(prefix: string, cause: unknown): never {
  throw new HarnessError("harness_start_failed", `${prefix}: ${(cause as Error).message}`, { cause });
}

/** Sanitizes `name` for providers, and prefixes it with `sourceName` if another tool has the same name. */
function findUniqueName(isUsed: (name: string) => boolean, sourceName: string, name: string): string {
  for (let attempt = 0; ; attempt++) {
    const prefix = attempt === 0 ? "" : `${attempt > 1 ? `${attempt}_` : ""}${sourceName}_`;
    const candidate = `${prefix}${name}`.replace(/[^\w-]/g, "_").slice(0, 64);
    if (!isUsed(candidate)) return candidate;
  }
}
