import type { DescMethod, DescService, Message, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { ConnectError, type ConnectRouter, type HandlerContext, type ServiceImpl } from "@connectrpc/connect";
import { createCredentialExpiredError } from "../refusal.js";
import type { StreamOptions } from "../streams/ready-queue.js";
import { scheduleAt } from "../timers.js";
import { type Access, accessKey } from "./access.js";
import { admitRequest } from "./admit-request.js";
import type { Backend } from "./backend.js";
import { isJsonType } from "./encoding.js";
import { failCall } from "./errors.js";
import { requestContextKey } from "./request-context.js";
import { createRequestValidator } from "./requests.js";

/** The handlers of a service. Each receives a validated request from an authenticated caller. */
export type ServiceHandlers<Service extends DescService> = {
  [Name in keyof Service["method"]]: MethodHandler<Service["method"][Name]>;
};

type MethodHandler<Method extends DescMethod> = Method["methodKind"] extends "unary"
  ? (request: MessageShape<Method["input"]>, access: Access) => Promise<MessageInitShape<Method["output"]>>
  : (
      request: MessageShape<Method["input"]>,
      access: Access,
      stream: StreamOptions,
    ) => AsyncIterable<MessageInitShape<Method["output"]>>;

type UnaryCall = (request: Message, access: Access) => Promise<unknown>;
type StreamingCall = (request: Message, access: Access, stream: StreamOptions) => AsyncIterable<unknown>;

/** Registers a service, with authentication, validation and error mapping around every handler. */
export function registerService<Service extends DescService>(
  router: ConnectRouter,
  backend: Backend,
  service: Service,
  serviceHandlers: ServiceHandlers<Service>,
): void {
  const { sessions, heartbeatMs, reauthorizeMs, streams } = backend;

  const failMethod = ({ name }: DescMethod, error: unknown) => failCall(sessions.logger, name, error);

  function createCallInitializer(method: DescMethod) {
    const validateRequest = createRequestValidator(method.name);
    return (request: Message, { values }: HandlerContext) => {
      validateRequest(request);
      const access = values.get(accessKey);
      const { trace } = values.get(requestContextKey);
      trace?.setRequestIds(access.tenant, request as object);
      return { access, trace };
    };
  }

  function wrapUnary(method: DescMethod, call: UnaryCall) {
    const initializeCall = createCallInitializer(method);
    return async (request: Message, context: HandlerContext) => {
      try {
        const { access, trace } = initializeCall(request, context);
        const response = await call(request, access);
        if (trace) trace.succeeded = true;
        return response;
      } catch (error) {
        return failMethod(method, error);
      }
    };
  }

  function wrapStreaming(method: DescMethod, call: StreamingCall) {
    const initializeCall = createCallInitializer(method);
    return async function* (request: Message, context: HandlerContext) {
      const { signal, responseHeader } = context;
      if (signal.aborted) return;
      const streamController = new AbortController();
      signal.addEventListener("abort", () => streamController.abort(ConnectError.from(signal.reason)), {
        once: true,
      });
      let cancelExpiry: (() => void) | undefined;
      streams.add(streamController);
      try {
        const { access, trace } = initializeCall(request, context);
        const { expiresAt } = access.principal;
        cancelExpiry =
          expiresAt &&
          scheduleAt(expiresAt.getTime(), () => streamController.abort(createCredentialExpiredError()));
        const isBinary = !isJsonType(responseHeader.get("content-type") ?? "");
        yield* call(request, access, {
          signal: streamController.signal,
          isBinary,
          heartbeatMs,
          reauthorizeMs,
        });
        if (trace) trace.succeeded = true;
      } catch (error) {
        // After a disconnect, the error is a failed write, and is not logged.
        if (signal.aborted) throw error;
        failMethod(method, error);
      } finally {
        cancelExpiry?.();
        streams.delete(streamController);
      }
    };
  }

  const handlers = service.methods.map((method) => {
    const call = serviceHandlers[method.localName];
    return [
      method.localName,
      method.methodKind === "unary"
        ? wrapUnary(method, call as UnaryCall)
        : wrapStreaming(method, call as StreamingCall),
    ];
  });
  router.service(service, Object.fromEntries(handlers) as ServiceImpl<Service>, {
    requestGate: (context) =>
      admitRequest(backend, context).catch((error) => failMethod(context.method, error)),
  });
}
