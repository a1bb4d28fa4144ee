import { randomBytes } from "node:crypto";
import { matchesMediaType } from "@midturn/protocol";
import { expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import type { ModelExchange } from "../kit/model-exchange.js";
import { SkipError } from "../kit/skip.js";

/** A file with unique content. */
export interface SampleFile {
  readonly mediaType: string;
  readonly name: string;
  readonly data: Uint8Array;
}

// A 1x1 gray PNG. Decoders ignore bytes after the IEND chunk.
const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==",
  "base64",
);
const commonMediaTypes = [
  "image/png",
  "text/plain",
  "application/pdf",
  "application/json",
  "audio/wav",
  "application/x-unheard-of",
];

/** Returns the media types to test: common types, and one for each pattern that the agent declares. */
export function getTestMediaTypes({ capabilities }: TestHost): string[] {
  const declaredMediaTypes = [...capabilities.mediaTypes, ...capabilities.steerMediaTypes].map((pattern) =>
    pattern.replace("*/*", "text/plain").replace("/*", "/x-any"),
  );
  return [...new Set([...commonMediaTypes, ...declaredMediaTypes])];
}

/** Creates a file of `mediaType` with unique content. */
export function createSampleFile(mediaType: string): SampleFile {
  const uniqueBytes = Buffer.from(`file_${randomBytes(6).toString("hex")}`);
  const data = mediaType.startsWith("image/png") ? Buffer.concat([png, uniqueBytes]) : uniqueBytes;
  return { mediaType, name: "a <sample> é.bin", data: new Uint8Array(data) };
}

/**
 * Creates a file of a type that the agent accepts. If `steerable` is set, the type must (true) or must not
 * (false) match `steer_media_types`. Skips the case if there is no such type.
 */
export function createSupportedFile(host: TestHost, steerable?: boolean): SampleFile {
  const { mediaTypes, steerMediaTypes } = host.capabilities;
  const mediaType = getTestMediaTypes(host).find(
    (type) =>
      matchesMediaType(mediaTypes, type) &&
      matchesMediaType(steerMediaTypes, type) !== (steerable === undefined ? undefined : !steerable),
  );
  if (mediaType) return createSampleFile(mediaType);
  throw new SkipError(
    "not_applicable",
    `The agent accepts no media type that is ${steerable ? "in" : "outside"} steer_media_types.`,
  );
}

/** Asserts that a model request contains the file exactly once, as a user file or inlined in user text. */
export function expectFile(exchange: ModelExchange | undefined, { data, mediaType }: SampleFile): void {
  const bytes = Buffer.from(data);
  const count = exchange?.request.items.filter((item) =>
    item.type === "user_file"
      ? item.data && bytes.equals(item.data)
      : item.type === "user_text" && item.text.includes(bytes.toString()),
  ).length;
  expectThat(count === 1, `the ${mediaType} file exactly once in the model request`, exchange?.describe());
}
