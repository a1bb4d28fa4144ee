import { getMessageId } from "./prompt-parts.js";

/** One value in a model request: a user's text or file, or a string from model output or a tool result. */
export interface RequestPart {
  readonly kind: "text" | "file" | "output";
  readonly value: string | Uint8Array;
  /** The Midturn messages that this part represents. There are several if a hook merged them. */
  readonly messageIds: readonly string[];
}

type Role = "user" | "output" | "system";

const textKeyPattern = /^(text|content)$/;
const fileKeyPattern = /(data|bytes|images?|url)$/i;
const outputKeyPattern = /^(text|content|value|output)$|id$/i;
/** Anthropic, Bedrock and Gemini nest tool results in user messages. OpenAI Responses items have no role. */
const toolItemPattern = /^(tool_?result|function_?(call|response))/i;

/**
 * Flattens a prompt or a request body to its parts, in order. It depends only on what the chat formats of
 * providers and frameworks have in common: messages are objects that have a `role`.
 *
 * @returns `undefined` if `request` contains no message.
 */
export function extractRequestParts(request: unknown): RequestPart[] | undefined {
  const parts: RequestPart[] = [];
  let hasMessages = false;

  function visit(value: unknown, key: string, role: Role | undefined, messageIds: readonly string[]): void {
    if (typeof value === "string" || value instanceof Uint8Array || value instanceof URL) {
      const kind = getPartKind(key, role);
      if (kind) parts.push({ kind, value: value instanceof URL ? value.href : value, messageIds });
    } else if (Array.isArray(value)) {
      for (const item of value) visit(item, key, role, messageIds);
    } else if (typeof value === "object" && value !== null) {
      const fields = value as Record<string, unknown>;
      if (!role && typeof fields.role === "string") {
        hasMessages = true;
        role = toRole(fields.role);
        const messageId = getMessageId(fields) ?? fields.messageId;
        messageIds = typeof messageId === "string" ? [messageId] : [];
      }
      if (toolItemPattern.test(key) || (typeof fields.type === "string" && toolItemPattern.test(fields.type)))
        role = "output";
      for (const name in fields) visit(fields[name], name, role, messageIds);
    }
  }

  visit(request, "", undefined, []);
  return hasMessages ? parts : undefined;
}

function toRole(role: string): Role {
  if (role === "user") return "user";
  return role === "system" || role === "developer" ? "system" : "output";
}

function getPartKind(key: string, role: Role | undefined): RequestPart["kind"] | undefined {
  if (role === "output") return outputKeyPattern.test(key) ? "output" : undefined;
  if (role !== "user") return undefined;
  if (textKeyPattern.test(key)) return "text";
  return fileKeyPattern.test(key) ? "file" : undefined;
}
