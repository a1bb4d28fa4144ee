export { type ContainerHarness, type ContainerOptions, createContainerHarness } from "./container-harness.js";
export { createInvocationHandler } from "./invocation-handler.js";
