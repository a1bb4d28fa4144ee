import { z } from "zod";
import { createPartsSchema } from "./content.js";
import type { ItemContent } from "./items.js";

const errorKinds: Record<number, { type: string; code: string }> = {
  401: { type: "invalid_request_error", code: "invalid_api_key" },
  429: { type: "requests", code: "rate_limit_exceeded" },
};

/** Creates the error body that both OpenAI formats use. */
export function createOpenAiErrorBody(status: number, message: string, code?: string): { error: object } {
  const kind = errorKinds[status] ?? {
    type: status < 500 ? "invalid_request_error" : "server_error",
    code: null,
  };
  return {
    error: {
      message,
      param: null,
      ...kind,
      ...(code && { code }),
      ...(code === "insufficient_quota" && { type: code }),
    },
  };
}

/** A part of a message in either OpenAI format. */
export interface Part {
  type: string;
  text?: string;
  image_url?: string | { url: string } | null;
  input_audio?: { data: string; format: string };
  file?: FileFields;
}

interface FileFields {
  filename?: string | null;
  file_data?: string | null;
  file_url?: string | null;
}

const fileSchema = z.object({
  filename: z.string().nullish(),
  file_data: z.string().nullish(),
  file_url: z.string().nullish(),
});

/** A message's content in either OpenAI format. */
export const contentSchema: z.ZodType<(Part & FileFields)[]> = createPartsSchema(
  fileSchema.extend({
    type: z.string(),
    text: z.string().optional(),
    image_url: z.union([z.string(), z.object({ url: z.string() })]).nullish(),
    input_audio: z.object({ data: z.string(), format: z.string() }).optional(),
    file: fileSchema.optional(),
  }),
);

/** Converts one content part of a message with `role` to an item. */
export function convertPartToItem(role: string, part: Part & FileFields): ItemContent {
  const { text, image_url: image, input_audio: audio } = part;
  if (text !== undefined)
    return { type: role === "user" || role === "assistant" ? `${role}_text` : "system", text };
  if (audio)
    return { type: "user_file", mediaType: `audio/${audio.format}`, data: Buffer.from(audio.data, "base64") };

  const file = part.file ?? part;
  const url = (typeof image === "string" ? image : image?.url) ?? file.file_data ?? file.file_url;
  if (!url) return { type: "other", wireType: part.type };
  const name = file.filename ?? undefined;
  const dataUrlMatch = /^data:([^,]*);base64,/.exec(url);
  if (!dataUrlMatch) return { type: "user_file", name, url };
  return {
    type: "user_file",
    name,
    mediaType: dataUrlMatch[1],
    data: Buffer.from(url.slice(dataUrlMatch[0].length), "base64"),
  };
}

/** Returns the current Unix time in seconds. */
export function getUnixSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
