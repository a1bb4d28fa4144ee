export { importPeer, MissingPackageError } from "@midturn/sdk-server";
export { createChildEnvironment, type Isolation, isolate } from "./environment.js";
export { findLargePackage, getLargePackageVersion, type LargePackage } from "./find-package.js";
