import type { Message } from "@bufbuild/protobuf";
import { Code, type ConnectError } from "@connectrpc/connect";
import type { HeaderMap } from "./connection.js";
import { getRefusalDetail } from "./expect.js";

/** A recorded unary RPC and its result. Timestamps are `performance.now()` values, in milliseconds. */
export interface RecordedCall<Request = Message, Response = Message> {
  readonly method: string;
  /** The authentication headers of the request. */
  readonly credentials: HeaderMap;
  readonly request: Request & { readonly sessionId?: string };
  readonly startedAt: number;
  endedAt?: number;
  response?: Response;
  error?: ConnectError;
}

/** Whether the host rejected the call, which guarantees that it had no side effects. */
export function wasRefused({ error }: Pick<RecordedCall, "error">): boolean {
  if (!error || error.code === Code.Unavailable) return false;
  // Errors raised while decoding the request are not required to carry a RefusalDetail.
  return (
    !!getRefusalDetail(error) ||
    [Code.InvalidArgument, Code.ResourceExhausted, Code.Unimplemented].includes(error.code)
  );
}
