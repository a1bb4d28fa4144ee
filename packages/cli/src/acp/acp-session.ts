import {
  type ContentBlock,
  RequestError,
  type SessionConfigOption,
  type StopReason,
} from "@agentclientprotocol/sdk";
import {
  FailureCode,
  type MessageHandle,
  MessageState,
  type MidturnError,
  RefusalReason,
  type SessionHandle,
  type TurnEnded,
  TurnEndReason,
} from "@midturn/sdk-client";
import { describeTurnEnd, isTruncated } from "@midturn/sdk-client/labels";
import { loadPages } from "@midturn/sdk-client/updates";
import { toPart } from "./content.js";
import { type Editor, Relay } from "./relay.js";

/** A pending `session/prompt` request. It completes when the turns of its message and its steers have ended. */
interface Prompt {
  readonly messages: MessageHandle[];
  isCancelled: boolean;
}

/** One Midturn session, as an ACP session. */
export class AcpSession {
  readonly #prompts = new Set<Prompt>();
  readonly #options: Record<string, string> = {};

  private constructor(
    private readonly session: SessionHandle,
    readonly relay: Relay,
  ) {}

  /** Replays the whole conversation to `editor`, and then forwards its changes. */
  static async open(session: SessionHandle, editor: Editor): Promise<AcpSession> {
    const unsubscribe = session.view.subscribe(() => {});
    try {
      await loadPages(session);
      const acpSession = new AcpSession(session, new Relay(session, editor));
      await acpSession.relay.flush();
      return acpSession;
    } finally {
      unsubscribe();
    }
  }

  /** Sends a message that runs in its own turn, and waits for the answer. */
  async sendPrompt(blocks: readonly ContentBlock[]): Promise<StopReason> {
    const prompt = { messages: [this.#sendMessage(blocks, "queue")], isCancelled: false };
    this.#prompts.add(prompt);
    try {
      let stopReason: StopReason = "end_turn";
      // `sendSteer` appends to the array during the iteration.
      for (const message of prompt.messages) stopReason = toStopReason((await message.result()).turnEnded);
      return stopReason;
    } catch (error) {
      if (prompt.isCancelled) return "cancelled";
      throw error;
    } finally {
      this.#prompts.delete(prompt);
      await this.relay.flush();
    }
  }

  /** Handles `_session/steering`. With `requiresTurn`, nothing is sent if the session is idle. */
  async sendSteer(
    blocks: readonly ContentBlock[],
    requiresTurn: boolean,
  ): Promise<"injected" | "startedNewTurn" | "promptRequired"> {
    const [prompt] = this.#prompts;
    if (requiresTurn && !prompt && !this.session.view.getSnapshot().turn) return "promptRequired";
    const message = this.#sendMessage(blocks, "steer");
    prompt?.messages.push(message);
    const { state } = await message.acknowledged().catch((error) => {
      // A refused steer must not fail the prompt.
      prompt?.messages.splice(prompt.messages.indexOf(message), 1);
      throw error;
    });
    return prompt || state === MessageState.STEERING ? "injected" : "startedNewTurn";
  }

  /** Withdraws queued prompts. Stops the running turn if a prompt was already taken, or no prompt is pending. */
  async cancel(): Promise<void> {
    const withdrawals = [...this.#prompts].map(async (prompt) => {
      prompt.isCancelled = true;
      return prompt.messages[0]?.withdraw().then(
        () => true,
        (error: MidturnError) => (error.reason === RefusalReason.TOO_LATE ? false : Promise.reject(error)),
      );
    });
    const wereWithdrawn = await Promise.all(withdrawals);
    if (wereWithdrawn.length === 0 || wereWithdrawn.includes(false)) await this.session.stop();
  }

  /** Returns the agent's message options, with the values for the next message. */
  getConfigOptions(): SessionConfigOption[] {
    const { capabilities } = this.session.view.getSnapshot();
    return (capabilities?.options ?? []).map(({ name, description, choices }) => ({
      type: "select",
      id: name,
      name,
      description,
      category: name === "model" ? "model" : undefined,
      currentValue: this.#options[name] ?? choices[0] ?? "",
      options: choices.map((value) => ({ value, name: value })),
    }));
  }

  /** Sets an option for later messages. @throws RequestError if the agent does not declare that choice. */
  setConfigOption(name: string, value: string | boolean): void {
    const option = this.session.view
      .getSnapshot()
      .capabilities?.options.find((option) => option.name === name);
    if (typeof value !== "string" || !option?.choices.includes(value))
      throw RequestError.invalidParams(
        undefined,
        `the agent has no option "${name}" with the value "${value}"`,
      );
    this.#options[name] = value;
  }

  #sendMessage(blocks: readonly ContentBlock[], mode: "queue" | "steer"): MessageHandle {
    const message = this.session.send(blocks.map(toPart), { mode, options: this.#options });
    this.relay.ownMessageIds.add(message.id);
    return message;
  }
}

/** @throws RequestError if the turn failed or was lost, for which ACP has no stop reason. */
function toStopReason(turnEnded: TurnEnded): StopReason {
  switch (turnEnded.reason) {
    case TurnEndReason.COMPLETED:
      return "end_turn";
    case TurnEndReason.STOPPED:
    case TurnEndReason.INTERRUPTED:
      return "cancelled";
    case TurnEndReason.LIMIT:
      return isTruncated(turnEnded) ? "max_tokens" : "max_turn_requests";
    default:
      if (turnEnded.failure?.code === FailureCode.CONTENT_FILTERED) return "refusal";
      throw RequestError.internalError(undefined, describeTurnEnd(turnEnded).text);
  }
}
