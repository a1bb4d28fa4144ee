import type { TokenUsage } from "@midturn/sdk-server";
import type { ServerMessage, ThreadTokenUsage } from "./protocol.js";

/** Tracks the model and the token usage of one loaded thread. */
export class UsageTracker {
  model = "";
  #previousTotal: Partial<ThreadTokenUsage["total"]> = {};
  #runningTurnId: string | undefined;

  /**
   * Records `message`, and returns whether the thread's listener should receive it. After a resume, Codex replays the
   * usage of an earlier turn, possibly once the next prompt has been sent. That usage is only the baseline.
   */
  filterMessage({ method, params }: ServerMessage): boolean {
    if (method === "turn/started") this.#runningTurnId = params.turn.id;
    if (method === "turn/completed") this.#runningTurnId = undefined;
    if (method === "model/rerouted") this.model = params.toModel;
    if (method !== "thread/tokenUsage/updated" || params.turnId === this.#runningTurnId) return true;
    this.#previousTotal = params.tokenUsage.total;
    return false;
  }

  /**
   * Returns the usage of a new response, which is the increase of `total`. Returns undefined if Codex has only
   * repeated or reset its counts.
   */
  readUsage({ total }: ThreadTokenUsage): TokenUsage | undefined {
    const previousTotal = this.#previousTotal;
    this.#previousTotal = total;
    const getCount = (key: keyof typeof total) => total[key] - (previousTotal[key] ?? 0);
    if (getCount("inputTokens") + getCount("outputTokens") <= 0) return undefined;
    return {
      model: this.model,
      inputTokens: getCount("inputTokens"),
      outputTokens: getCount("outputTokens"),
      cachedInputTokens: getCount("cachedInputTokens"),
      cacheWriteTokens: getCount("cacheWriteInputTokens"),
      reasoningTokens: getCount("reasoningOutputTokens"),
    };
  }
}
