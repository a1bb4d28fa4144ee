// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are config placeholders.
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import {
  agentManagedMcpServersField,
  getServerDirectory,
  mcpServersField,
  resolveMcpServers,
} from "./mcp-servers.js";

const url = "http://127.0.0.1:9000/mcp";
beforeEach(() => void vi.stubEnv("NOTES_KEY", "s3cret").stubEnv("UNSET_KEY", undefined));
afterEach(() => void vi.unstubAllEnvs());

function resolveServer(notes, configDirectory = "/project") {
  const warnings = [];
  const formatMessage = (field, description) => `${field.join(".")}: ${description}`;
  const servers = resolveMcpServers(mcpServersField.parse({ notes }), {
    configDirectory,
    createError: (...parameters) => new Error(formatMessage(...parameters)),
    warn: (...parameters) => warnings.push(formatMessage(...parameters)),
  });
  return { server: servers.notes, warnings };
}

it.each([
  [
    "Claude",
    { type: "http", url: "${UNSET_KEY:-http://127.0.0.1:9000}/mcp", headers: { key: "Bearer ${NOTES_KEY}" } },
    { url, headers: { key: "Bearer s3cret" }, secrets: { NOTES_KEY: "s3cret" } },
  ],
  [
    "Cursor",
    { command: "notes", args: ["${workspaceFolder}${/}a", "$${HOME}"], env: { KEY: "${env:NOTES_KEY}" } },
    { command: "notes", args: ["/project/a", "${HOME}"], env: { KEY: "s3cret" }, cwd: "/project" },
  ],
  ["VS Code", { type: "stdio", command: "notes", env: { PORT: 80 }, gallery: true }, { env: { PORT: "80" } }],
  [
    "Cline",
    { type: "streamableHttp", url, disabled: false, autoApprove: [], timeout: 60 },
    { url, timeoutMs: 60_000 },
  ],
  [
    "Gemini CLI",
    { httpUrl: url, headers: { key: "$NOTES_KEY", price: "$5" }, timeout: 30_000, excludeTools: ["erase"] },
    { url, headers: { key: "s3cret", price: "$5" }, timeoutMs: 30_000, excludeTools: ["erase"] },
  ],
])("resolves an entry from %s", (_, entry, expected) => {
  expect(resolveServer(entry).server).toMatchObject(expected);
});

it("omits a disabled server without reading its variables", () => {
  expect(resolveServer({ command: "${UNSET_KEY}", disabled: true }).server).toBeUndefined();
});

it.each([{ autoApprove: ["erase"] }, { alwaysAllow: ["erase"] }, { trust: true }])(
  "warns that %j is ignored",
  (fields) => {
    const { server, warnings } = resolveServer({ url, ...fields });
    expect(server.approval).toBeUndefined();
    expect(warnings).toEqual([expect.stringContaining(`notes.${Object.keys(fields)}: ignored`)]);
  },
);

it.each([
  [
    { command: "notes", env: { KEY: "${env:UNSET_KEY}" } },
    "notes.env.KEY: the environment variable UNSET_KEY is not set",
  ],
  [
    { command: "notes", args: ["${input:api-key}"] },
    "notes.args.0: only an editor can resolve ${input:api-key}",
  ],
  [
    { url: "${NOTES_KEY}" },
    /notes.url: expected an http:\/\/ or https:\/\/ URL after its placeholders are expanded$/,
  ],
  [{ url, headers: { key: "${NOTES_KEY}\nx" } }, /notes.headers.key: the value has a character .* header$/],
  [{ url, type: "stdio" }, "stdio is not expected in a server that has a url"],
  [{ command: "notes", envFile: "missing.env" }, "notes.envFile: cannot read missing.env (ENOENT)"],
])("rejects %j", (entry, message) => {
  expect(() => resolveServer(entry)).toThrow(message);
});

it("reads envFile, whose values env overrides", () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), "midturn-"));
  writeFileSync(join(directory.path, ".env"), "\uFEFFFIRST=one\r\nSECOND=two\r\n");
  const entry = { command: "notes", envFile: "${workspaceFolder}/.env", env: { SECOND: "2" } };
  expect(resolveServer(entry, directory.path).server.env).toEqual({ FIRST: "one", SECOND: "2" });
});

it("expands cwd for the data directory's isolation check", () => {
  expect(getServerDirectory({ command: "notes", cwd: "${workspaceFolder}/a" }, "/project")).toBe(
    "/project/a",
  );
});

it("rejects a tool filter that the agent would ignore", () => {
  expect(() => agentManagedMcpServersField.parse({ notes: { url, excludeTools: ["erase"] } })).toThrow(
    "not supported",
  );
});
