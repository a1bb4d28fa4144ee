// Preloaded into the host. It notifies the driver when a stdio agent has responded to a steer, which no client can see.
import { AcpConnection } from "../../../packages/harnesses/dist/acp/connection.js";
import { CodexClient } from "../../../packages/harnesses/dist/codex/client.js";
import { CopilotClient } from "../../../packages/harnesses/dist/copilot/client.js";

function observeSteers(prototype, methodName) {
  const sendRequest = prototype[methodName];
  prototype[methodName] = function (method, params) {
    const response = sendRequest.call(this, method, params);
    const notifyDriver = () => process.send(method);
    if (method.includes("/steer") || params.mode === "immediate") response.then(notifyDriver, notifyDriver);
    return response;
  };
}

observeSteers(AcpConnection.prototype, "sendExtensionRequest");
observeSteers(CodexClient.prototype, "sendRequest");
observeSteers(CopilotClient.prototype, "sendRequest");
