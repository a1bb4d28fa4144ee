export * from "./client/index.js";
export { certifyHost, listHostCases } from "./host/certify-host.js";
export type { CertifyHostOptions, HostEnvironment, HostTarget, Launch } from "./host/options.js";
export { getExitCode, readKnownFailing } from "./known-failing.js";
export * from "./reports/index.js";
export * from "./requirements/index.js";
export type * from "./result.js";
