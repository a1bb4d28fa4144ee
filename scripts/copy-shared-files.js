// npm does not pack files outside a package's directory or follow symlinks, so each package needs copies.
import { cpSync, readdirSync, rmSync } from "node:fs";

for (const entry of readdirSync("packages", { withFileTypes: true })) {
  if (entry.isDirectory()) cpSync("LICENSE", `packages/${entry.name}/LICENSE`);
}

rmSync("packages/protocol/proto", { recursive: true, force: true });
cpSync("proto/midturn", "packages/protocol/proto/midturn", { recursive: true });
