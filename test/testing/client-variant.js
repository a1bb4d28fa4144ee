// Runs the example adapter with the fault or variant named in the first argument.
import {
  createConnectTransport,
  createGrpcTransport,
  createGrpcWebTransport,
} from "@connectrpc/connect-node";
import { createClient } from "@midturn/sdk-client";
import { runAdapter } from "../../examples/client-adapter/adapter.js";
import { faults, variants } from "./client-faults.js";

const variant = { ...faults, ...variants }[process.argv[2]];
const {
  interceptor = (next) => next,
  wrapSession = (session) => session,
  transformOutput = (line) => line,
} = variant;

const { log } = console;
console.log = (text) => log(JSON.stringify(transformOutput(JSON.parse(text))));

runAdapter(({ url, retry }, { http2Url, signal }) => {
  const blockAfterDisconnect = (next) => (request) =>
    signal.aborted ? new Promise(() => {}) : next(request);
  const transportOptions = {
    baseUrl: url,
    httpVersion: "1.1",
    interceptors: [blockAfterDisconnect, interceptor],
    ...variant.transport,
  };
  const transport = {
    connect: () => createConnectTransport(transportOptions),
    "grpc-web": () => createGrpcWebTransport(transportOptions),
    grpc: () => createGrpcTransport({ ...transportOptions, baseUrl: http2Url, httpVersion: "2" }),
  }[variant.protocol ?? "connect"]();
  const createVariantClient = () => createClient({ transport, retry, ...variant.options });
  const client = createVariantClient();
  return { ...client, session: (id) => wrapSession(client.session(id), createVariantClient) };
});
