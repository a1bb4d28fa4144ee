import { pathToFileURL } from "node:url";
import { beforeAll } from "vitest";
import { defineInstallationTests } from "./testing/expectations.js";
import { copyWorkingTree, createTempDirectory, installPackages, runCommand } from "./testing/shell.js";

const [repository, project] = [createTempDirectory(), createTempDirectory()];

beforeAll(async () => {
  const git = [
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgSign=false",
  ];
  await copyWorkingTree(repository);
  await runCommand(repository, [...git, "init"]);
  await runCommand(repository, [...git, "add", "--all"]);
  await runCommand(repository, [...git, "commit", "--message", "The working tree"]);
  await installPackages(project, [`git+${pathToFileURL(repository)}`]);
  // The second install is the first to resolve the nested packages, and must not add or remove any.
  await runCommand(project, ["npm", "install"]);
});

defineInstallationTests(project);
