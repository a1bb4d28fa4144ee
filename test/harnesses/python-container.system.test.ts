import { fileURLToPath } from "node:url";
import { testCertification } from "./testing/adapter-tests.js";

const getExamplePath = (name) =>
  fileURLToPath(new URL(`../../examples/python-container/${name}`, import.meta.url));

// Uses Debian's system Python, which can import Debian's aiohttp package.
const command = ["/usr/bin/python3", "-B", getExamplePath("main.py")];
const options = ["--container", "--config", getExamplePath("midturn.json"), "--env", "TOOL_URL={toolUrl}"];
testCertification(["core", "steering", "durable"], ...options, "--", ...command);
