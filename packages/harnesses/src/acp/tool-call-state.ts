import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { formatContent } from "../stdio/input.js";

/** The current state of one tool call, merged from an agent's partial updates. */
export class ToolCallState {
  /** The latest value of each field. */
  fields: ToolCallUpdate;
  /** The latest non-empty arguments. An agent sends `rawInput: {}` while it does not know them yet. */
  input: unknown;
  #name: string | undefined;
  #firstTitle: string | undefined;
  #hasRawInput = false;
  #terminalOutput = "";

  constructor(readonly id: string) {
    this.fields = { toolCallId: id };
  }

  /** The tool's name. Later titles contain progress or arguments, so only the first title is used as a fallback. */
  get name(): string {
    return this.#name ?? this.#firstTitle ?? this.fields.kind ?? "tool";
  }

  /** The arguments to show: `input`, or else every display field that describes the action. */
  get arguments(): unknown {
    const { title, content, locations } = this.fields;
    return (
      this.input ?? {
        ...(title && title !== this.name && { title }),
        ...(content?.length && { content }),
        ...(locations?.length && { locations }),
      }
    );
  }

  /** The tool's output. `content` is formatted for display, so raw output takes precedence if it is text. */
  get output(): string {
    const { rawOutput, content } = this.fields;
    if (typeof rawOutput === "string") return rawOutput;
    if (this.#terminalOutput) return this.#terminalOutput;
    const mcpContent = (rawOutput as { result?: { content?: unknown } } | undefined)?.result?.content;
    if (Array.isArray(mcpContent)) return formatContent(mcpContent);
    if (content?.length)
      return formatContent(content.map((part) => (part.type === "content" ? part.content : part)));
    return JSON.stringify(rawOutput) ?? "";
  }

  /** Applies a `tool_call` or a `tool_call_update`. A field that is null or absent keeps its value. */
  applyUpdate(update: ToolCallUpdate): void {
    const { name, title, rawInput, _meta } = update;
    const definedFields = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    this.fields = { ...this.fields, ...Object.fromEntries(definedFields) };
    this.#name = name ?? this.#name ?? (typeof _meta?.toolName === "string" ? _meta.toolName : undefined);
    if (title && !parseJsonObject(title)) this.#firstTitle ??= title;

    // If the call has `rawInput`, its `title` is only a summary and is not parsed as arguments.
    this.#hasRawInput ||= !isEmpty(rawInput);
    if (!this.#hasRawInput || !isEmpty(rawInput)) this.input = getInput(update) ?? this.input;
    // `terminal_output_delta` is Zed's ACP extension for streaming a command's output.
    this.#terminalOutput += (_meta?.terminal_output_delta as { data?: string } | undefined)?.data ?? "";
  }
}

/** Returns the non-empty arguments that `update` carries in `rawInput`, or else as JSON in `title`. */
export function getInput({ rawInput, title }: ToolCallUpdate): unknown {
  return [rawInput, parseJsonObject(title)].find((input) => !isEmpty(input));
}

function isEmpty(input: unknown): boolean {
  return (
    input === undefined || input === null || (typeof input === "object" && Object.keys(input).length === 0)
  );
}

function parseJsonObject(text: string | null | undefined): object | undefined {
  try {
    return text?.startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
