version: v2
clean: true
inputs:
  - directory: packages/sdk-server/proto
plugins:
  - local: protoc-gen-es
    out: packages/sdk-server/src/gen
    opt:
      - target=ts
      - import_extension=js
      - rewrite_imports=./midturn/v1/*_pb.js:@midturn/protocol
