import type { Block, Encoder, FinishInfo, FinishReason, Usage } from "./formats/format.js";
import type { ValidatedRequest } from "./rules/validator.js";

/** Builds a response from content blocks, and writes each change immediately. Only the last block can be open. */
export class ResponseBuilder {
  readonly encoder: Encoder;
  readonly blocks: Block[] = [];
  readonly #write: (frames: string) => void;
  #open: { block: Block; deferredText: string } | undefined;

  constructor({ format, json, responseOptions }: ValidatedRequest, write: (frames: string) => void) {
    this.encoder = format.createEncoder(json, this.blocks, responseOptions);
    this.#write = write;
  }

  /** The block that is currently being written. */
  get openBlock(): Block | undefined {
    return this.#open?.block;
  }

  /** Closes the open block and opens a new one. `deferredText` is written when the new block closes. */
  open<B extends Block>(create: (baseFields: { index: number; text: string }) => B, deferredText = ""): B {
    this.close();
    const block = create({ index: this.blocks.length, text: "" });
    this.blocks.push(block);
    this.#open = { block, deferredText };
    this.#write(this.encoder.encodeBlockStart(block));
    return block;
  }

  /** Appends `text` to `block`, and writes the delta. */
  append(block: Block, text: string): void {
    block.text += text;
    this.#write(this.encoder.encodeDelta(block, text));
  }

  /** Closes the open block, if there is one. */
  close(): void {
    if (!this.#open) return;
    const { block, deferredText } = this.#open;
    this.#open = undefined;
    if (deferredText) this.append(block, deferredText);
    this.#write(this.encoder.encodeBlockEnd(block));
  }

  /** Closes the response. Any `reason` except `stop` and `tool_calls` discards the deferred text. */
  end(usage: Usage | null, reason?: FinishReason): FinishInfo {
    const isTruncated = reason !== undefined && reason !== "stop" && reason !== "tool_calls";
    if (isTruncated && this.#open?.block.type === "tool_call") {
      this.#open.block.isTruncated = true;
      this.#open.deferredText = "";
    }
    this.close();
    return {
      reason: reason ?? (this.blocks.some(({ type }) => type === "tool_call") ? "tool_calls" : "stop"),
      usage,
    };
  }
}
