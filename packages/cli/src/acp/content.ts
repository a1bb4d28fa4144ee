import { type ContentBlock, RequestError } from "@agentclientprotocol/sdk";
import type { FilePart, Part, SessionHandle } from "@midturn/sdk-client";

/** Converts a block of an ACP prompt to a message part. */
export function toPart(block: ContentBlock): Part {
  switch (block.type) {
    case "text":
      return block.text.trim() ? block.text : "";
    case "image":
    case "audio":
      return { data: Buffer.from(block.data, "base64"), mediaType: block.mimeType };
    case "resource_link":
      return `[${block.name}](${block.uri})`;
    case "resource": {
      const { resource } = block;
      if ("text" in resource)
        return { data: Buffer.from(resource.text), mediaType: "text/plain", name: resource.uri };
      return {
        data: Buffer.from(resource.blob, "base64"),
        mediaType: resource.mimeType ?? undefined,
        name: resource.uri,
      };
    }
    default:
      throw RequestError.invalidParams(undefined, "the prompt has a block of an unknown type");
  }
}

/** Creates a text block. */
export function toTextBlock(text: string): ContentBlock {
  return { type: "text", text };
}

/** Downloads a file of `session`, and converts it to a block. */
export async function loadFileBlock(session: SessionHandle, file: FilePart): Promise<ContentBlock> {
  const data = Buffer.from(await session.getFile(file)).toString("base64");
  if (file.mediaType.startsWith("image/")) return { type: "image", data, mimeType: file.mediaType };
  const uri = `midturn:${encodeURIComponent(file.name || file.id)}`;
  return { type: "resource", resource: { uri, blob: data, mimeType: file.mediaType } };
}
