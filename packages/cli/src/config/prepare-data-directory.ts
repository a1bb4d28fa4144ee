import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getServerDirectory, type McpServerConfig } from "../harnesses/fields/mcp-servers.js";
import { getHarnessEntry } from "../harnesses/index.js";
import { createDataDirectory, getProjectDataDirectory } from "../storage/data-directory.js";
import { assertDataDirectoryIsolated, type WorkingDirectory } from "../storage/isolation.js";
import type { AgentConfig, Config } from "./schema.js";

type ProcessConfig = AgentConfig & { cwd?: string; mcpServers?: Record<string, McpServerConfig> };

/**
 * Resolves the data directory for `config`, and creates it if it will be used. An explicit `data` is used
 * as it is. Otherwise the directory must be outside the working directory of every tool and agent.
 *
 * @param hasLocalStore - Whether the SQLite database is stored in the data directory.
 * @throws UserError if a tool or an agent could read the directory, or it cannot be created.
 */
export function prepareDataDirectory(
  config: Config,
  { file, data, hasLocalStore }: { file: string; data: string | undefined; hasLocalStore: boolean },
): { path: string; isUsed: boolean } {
  const path = data ?? getProjectDataDirectory();
  // A host on PostgreSQL with only in-process agents stores nothing locally, so it runs on a read-only disk.
  const isUsed = hasLocalStore || existsSync(path) || Object.values(config.agents).some(hasChildProcess);
  if (!isUsed) return { path, isUsed };
  if (data === undefined) assertDataDirectoryIsolated(listWorkingDirectories(config, dirname(file)));
  createDataDirectory(path);
  return { path, isUsed };
}

function hasChildProcess({ harness }: AgentConfig): boolean {
  return "cwd" in getHarnessEntry(harness).schema.shape;
}

function listWorkingDirectories({ agents }: Config, configDirectory: string): WorkingDirectory[] {
  return Object.entries<ProcessConfig>(agents).flatMap(([agentId, agent]) => {
    const resolveCwd = (configPath: string, cwd = ".") => ({
      configPath,
      path: resolve(configDirectory, cwd),
    });
    const servers = getHarnessEntry(agent.harness).mcpServersInheritCwd ? {} : (agent.mcpServers ?? {});
    return [
      ...(hasChildProcess(agent) ? [resolveCwd(`agents.${agentId}`, agent.cwd)] : []),
      ...Object.entries(servers).flatMap(([name, server]) => {
        const cwd = getServerDirectory(server, configDirectory);
        return cwd === undefined ? [] : resolveCwd(`agents.${agentId}.mcpServers.${name}`, cwd);
      }),
    ];
  });
}
