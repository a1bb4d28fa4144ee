import { type DescFile, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { nestedTypes } from "@bufbuild/protobuf/reflect";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { Code, createConnectRouter, createContextValues } from "@connectrpc/connect";
import { AgentService, SessionService } from "@midturn/protocol";
import {
  ServerReflection,
  type ServerReflectionRequest,
  type ServerReflectionResponseSchema,
} from "../gen/grpc/reflection/v1/reflection_pb.js";
import { accessKey } from "./access.js";
import { admitRequest } from "./admit-request.js";
import type { Backend } from "./backend.js";
import { failCall } from "./errors.js";
import { requestContextKey } from "./request-context.js";
import type { CallHandler } from "./router.js";

type ReflectionResponse = MessageInitShape<typeof ServerReflectionResponseSchema>["messageResponse"];

const services = [AgentService, SessionService];
const files = services.flatMap(({ file }) => collectImports(file));
/** A reflection request contains only a name. */
const readMaxBytes = 4096;

/** Creates the gRPC server reflection handlers, keyed by path. They are authenticated and rate limited. */
export function createReflectionHandlers(backend: Backend): [string, CallHandler][] {
  const failReflectionCall = (error: unknown) =>
    failCall(backend.sessions.logger, "ServerReflectionInfo", error);
  const router = createConnectRouter({ readMaxBytes }).service(
    ServerReflection,
    {
      async *serverReflectionInfo(requests, { values }) {
        const { principal } = values.get(accessKey);
        for await (const request of requests) {
          await Promise.try(() => backend.quotas.get(principal).callBucket.consumeToken()).catch(
            failReflectionCall,
          );
          yield {
            validHost: request.host,
            originalRequest: request,
            messageResponse: resolveReflectionRequest(request),
          };
        }
      },
    },
    {
      requestGate: (context) => admitRequest(backend, context).catch(failReflectionCall),
    },
  );

  return router.handlers.flatMap((connectHandler) => {
    const handler: CallHandler = {
      method: connectHandler.method,
      serve(request, requestContext) {
        const contextValues = createContextValues().set(requestContextKey, requestContext);
        // Each request follows the previous response, so the body cannot be buffered as for other calls.
        const body = (async function* () {
          yield* requestContext.body.chunks;
        })();
        return connectHandler({ ...request, body, contextValues });
      },
    };
    // Older tools use v1alpha, which differs only in its package name.
    return [connectHandler.requestPath, connectHandler.requestPath.replace(".v1.", ".v1alpha.")].map(
      (path): [string, CallHandler] => [path, handler],
    );
  });
}

function resolveReflectionRequest({ messageRequest: request }: ServerReflectionRequest): ReflectionResponse {
  switch (request.case) {
    case "listServices":
      return {
        case: "listServicesResponse",
        value: { service: services.map(({ typeName }) => ({ name: typeName })) },
      };
    case "fileByFilename":
      return createFileDescriptorResponse(files.find(({ proto }) => proto.name === request.value));
    case "fileContainingSymbol":
      return createFileDescriptorResponse(findFileBySymbol(request.value));
    // The protocol has no extensions.
    case "fileContainingExtension":
      return notFoundResponse;
    case "allExtensionNumbersOfType":
      return findFileBySymbol(request.value)
        ? { case: "allExtensionNumbersResponse", value: { baseTypeName: request.value } }
        : notFoundResponse;
    default:
      return createErrorResponse(Code.InvalidArgument, "message_request is not set.");
  }
}

const createErrorResponse = (errorCode: Code, errorMessage: string): ReflectionResponse => ({
  case: "errorResponse",
  value: { errorCode, errorMessage },
});
const notFoundResponse = createErrorResponse(Code.NotFound, "File or symbol not found.");

function createFileDescriptorResponse(file: DescFile | undefined): ReflectionResponse {
  if (!file) return notFoundResponse;
  const fileDescriptorProto = collectImports(file).map(({ proto }) =>
    toBinary(FileDescriptorProtoSchema, proto),
  );
  return { case: "fileDescriptorResponse", value: { fileDescriptorProto } };
}

/** Returns the file that declares a type, a service, or one of their members. */
function findFileBySymbol(symbol: string): DescFile | undefined {
  return files.find((file) =>
    [...nestedTypes(file)].some(({ typeName }) => `${symbol}.`.startsWith(`${typeName}.`)),
  );
}

function collectImports(file: DescFile): DescFile[] {
  return [...new Set([file, ...file.dependencies.flatMap(collectImports)])];
}
