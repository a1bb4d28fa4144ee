import { certifyHost } from "@midturn/conformance";

const id = "steer/during-tool";
const { cases } = await certifyHost({ command: ["node", "loop-host.js"], select: [id] });
console.log(cases.find((result) => result.id === id)?.outcome);

// @ts-expect-error: this invalid `protocol` compiles only if the package's type declarations are missing.
export const certifyWithInvalidProtocol = () => certifyHost({ protocol: "smoke signals" });
