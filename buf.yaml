version: v2
modules:
  - path: proto
  - path: packages/sdk-server/proto
lint:
  use: [STANDARD]
  # gRPC chose its names.
  ignore: [packages/sdk-server/proto/grpc]
breaking:
  use: [FILE]
  # The baseline has neither option. They do not affect the wire.
  except: [FILE_SAME_GO_PACKAGE, FILE_SAME_JAVA_MULTIPLE_FILES]
