export * from "../gen/midturn/worker/v1/invocation_pb.js";
export * from "../gen/midturn/worker/v1/report_pb.js";
export * from "../gen/midturn/worker/v1/worker_service_pb.js";
