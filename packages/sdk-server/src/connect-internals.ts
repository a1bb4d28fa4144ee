// Every Connect API that this package uses and that is marked `@private` or subject to change.
// Check them when upgrading Connect. Import them only from here.

export {
  encodeEnvelope,
  type UniversalServerRequest,
  type UniversalServerResponse,
} from "@connectrpc/connect/protocol";
export { codeToString, errorToJson } from "@connectrpc/connect/protocol-connect";
export { universalRequestFromNodeRequest, universalResponseToNodeResponse } from "@connectrpc/connect-node";
