import type { AppendMessage, AttachmentAdapter, FileMessagePart, TextMessagePart } from "@assistant-ui/react";
import type { ContentPart, FilePart } from "@midturn/protocol";
import type { Part } from "../content.js";
import { generateId } from "../ids.js";

/** Returns a stored file's `data:` URL, or an empty one until it has loaded. */
export type FileUrlGetter = (file: FilePart) => string;

/** Converts a stored file to assistant-ui's part. */
export function toFilePart(file: FilePart, getFileUrl: FileUrlGetter): FileMessagePart {
  return { type: "file", filename: file.name, mimeType: file.mediaType, data: getFileUrl(file) };
}

/** Converts a message's content to assistant-ui's parts. */
export function toUserParts(
  content: readonly ContentPart[],
  getFileUrl: FileUrlGetter,
): (TextMessagePart | FileMessagePart)[] {
  return content.map(({ part }) =>
    part.case === "file" ? toFilePart(part.value, getFileUrl) : { type: "text", text: part.value ?? "" },
  );
}

/** Converts a composed message to content. It is synchronous, so that sends keep their order. */
export function toContent({ content, attachments = [] }: AppendMessage): Part[] {
  return [...attachments.flatMap((attachment) => attachment.content), ...content].flatMap(
    (part): Part | [] => {
      if (part.type === "text") return part.text.trim() ? part.text : [];
      if (part.type !== "file" && part.type !== "image") return [];
      const url = part.type === "file" ? part.data : part.image;
      const [prefix, mediaType] = /^data:([^,]*);base64,/.exec(url) ?? [];
      if (!prefix) return `[${part.filename ?? "file"}](${url})`;
      return { data: Uint8Array.fromBase64(url.slice(prefix.length)), mediaType, name: part.filename };
    },
  );
}

/** Creates an adapter that attaches files of the agent's `mediaTypes` unchanged. */
export function createAttachmentAdapter(mediaTypes: readonly string[]): AttachmentAdapter {
  return {
    accept: mediaTypes.includes("*/*") ? "*" : mediaTypes.join(","),
    add: async ({ file }) => ({
      id: generateId(),
      type: file.type.startsWith("image/") ? "image" : "document",
      name: file.name,
      contentType: file.type,
      file,
      status: { type: "requires-action", reason: "composer-send" },
    }),
    async send(attachment) {
      const { name: filename, type: mimeType } = attachment.file;
      const data = `data:${mimeType};base64,${(await attachment.file.bytes()).toBase64()}`;
      return {
        ...attachment,
        status: { type: "complete" },
        content: [{ type: "file", filename, mimeType, data }],
      };
    },
    remove: async () => {},
  };
}
