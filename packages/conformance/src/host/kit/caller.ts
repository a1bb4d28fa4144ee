import { create } from "@bufbuild/protobuf";
import { type Client, Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { AgentService, SessionService, type UserMessage } from "@midturn/protocol";
import { CaseTimeoutError } from "../../assertion-error.js";
import type { CaseScope } from "./case-scope.js";
import type { Connection, HeaderMap } from "./connection.js";
import { describeError, describeMessage, formatProto } from "./describe.js";
import type { RecordedCall } from "./recorded-call.js";
import { checkRefusal } from "./refusals.js";

/** RPC clients for both services, authenticated as one sender. */
export interface Caller {
  readonly sessions: Client<typeof SessionService>;
  readonly agents: Client<typeof AgentService>;
}

/**
 * Creates RPC clients that record each unary call in `scope`, time it out after `scope.timeoutMs`, and
 * validate the code and message of each refusal.
 */
export function createCaller(
  scope: CaseScope,
  getConnection: () => Promise<Connection>,
  credentials: HeaderMap,
): Caller {
  const transport: Transport = {
    async unary(method, signal, _timeoutMs, _headers, input) {
      const { transport } = await getConnection();
      scope.throwIfFailed();
      const request = create(method.input, input);
      const call: RecordedCall = { method: method.name, credentials, request, startedAt: performance.now() };
      scope.calls.push(call);
      // GetSession is the suite's synchronization barrier, and would flood the timeline.
      if (method.name !== "GetSession") scope.record("call", method.name, formatProto(method.input, request));
      try {
        const response = await transport.unary(method, signal, scope.timeoutMs, credentials, request);
        call.response = response.message;
        const { message } = response.message as { message?: UserMessage };
        if (message) scope.record("call", `${method.name} returned: ${describeMessage(message)}`);
        return response;
      } catch (cause) {
        call.error = ConnectError.from(cause);
        scope.record("call", `${method.name} failed: ${describeError(call.error)}`);
        if (call.error.code === Code.DeadlineExceeded)
          throw new CaseTimeoutError(`a response to ${method.name}`, `a timeout after ${scope.timeoutMs} ms`);
        checkRefusal(call.error);
        throw call.error;
      } finally {
        call.endedAt = performance.now();
      }
    },
    async stream(method, signal, _timeoutMs, _headers, input) {
      return (await getConnection()).transport.stream(method, signal, undefined, credentials, input);
    },
  };
  return { sessions: createClient(SessionService, transport), agents: createClient(AgentService, transport) };
}
