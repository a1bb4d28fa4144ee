import type { NewSessionResponse, SessionConfigOption, SessionUpdate } from "@agentclientprotocol/sdk";
import type { AcpConnection } from "./connection.js";

/** Modes that request user approval, in order of preference. Claude's and Codex's defaults delegate it to a model. */
const approvalModeIds = ["default", "read-only", "ask"];

/** Modes in which the agent never requests approval. */
const unattendedModeIds = ["bypassPermissions", "dontAsk", "agent-full-access", "full-access", "yolo"];

/** The maximum number of mode resets in one run, for an agent that repeatedly leaves its target mode. */
const maxRestoresPerRun = 10;

type SessionState = Pick<NewSessionResponse, "modes" | "configOptions">;

/** A mode to enforce, and how to select it. */
export interface TargetMode {
  readonly modeId: string;
  /** The config option that selects it. Without one, it is selected with `session/set_mode`. */
  readonly configId: string | undefined;
}

interface ModeSelector {
  readonly configId: string | undefined;
  readonly currentId: string;
  readonly availableIds: readonly string[];
}

/**
 * Finds the mode `modeId` among those that a session offers, or else an approval mode if `modeId` is undefined.
 *
 * @throws Error if the session does not offer `modeId`.
 */
export function findTargetMode(session: SessionState, modeId: string | undefined): TargetMode | undefined {
  const selectors = getModeSelectors(session);
  for (const candidateId of modeId ? [modeId] : approvalModeIds) {
    const selector = selectors.find(({ availableIds }) => availableIds.includes(candidateId));
    if (selector) return { modeId: candidateId, configId: selector.configId };
  }
  if (!modeId) return undefined;
  const availableIds = [...new Set(selectors.flatMap((selector) => selector.availableIds))];
  throw new Error(`mode "${modeId}" is not available (available: ${availableIds.join(", ") || "none"})`);
}

/** Returns whether a session's state lists any modes. */
export function hasModes(session: SessionState): boolean {
  return getModeSelectors(session).length > 0;
}

/** Returns whether an agent in `mode` can be expected to request approvals. */
export function isApprovalMode(mode: TargetMode | undefined): boolean {
  return mode !== undefined && !unattendedModeIds.includes(mode.modeId);
}

/** Keeps one loaded session in its target mode. */
export class SessionMode {
  #currentId: string | undefined;
  #pendingChange: Promise<void> | undefined;
  #restoreCount = 0;

  constructor(
    private readonly connection: AcpConnection,
    private readonly sessionId: string,
    readonly target: TargetMode,
    state: SessionState,
  ) {
    this.#currentId = this.#getCurrentId(state);
  }

  /** Selects the target mode unless it is in effect. Rejects if the agent does not apply it. */
  async ensureMode(): Promise<void> {
    this.#restoreCount = 0;
    if (this.#pendingChange || this.#currentId !== this.target.modeId) await this.#selectMode();
  }

  /** Records a mode change, and returns whether the agent has left the target mode and needs `restoreMode`. */
  recordUpdate(update: SessionUpdate): boolean {
    const previousId = this.#currentId;
    if (update.sessionUpdate === "current_mode_update") this.#currentId = update.currentModeId;
    if (update.sessionUpdate === "config_option_update")
      this.#currentId = this.#getCurrentId(update) ?? previousId;
    if (this.#currentId === previousId || this.#pendingChange) return false;
    // Another approval mode is safe until the next run. Claude enters one when the user accepts its plan.
    return ![this.target.modeId, ...approvalModeIds].includes(this.#currentId ?? "");
  }

  /** Selects the target mode again. Rejects if the agent does not apply it, or keeps leaving it. */
  async restoreMode(): Promise<void> {
    if (++this.#restoreCount > maxRestoresPerRun) {
      throw new Error(`The agent left mode "${this.target.modeId}" more than ${maxRestoresPerRun} times.`);
    }
    await this.#selectMode();
  }

  #selectMode(): Promise<void> {
    this.#pendingChange ??= this.#requestModeChange().finally(() => {
      this.#pendingChange = undefined;
    });
    return this.#pendingChange;
  }

  async #requestModeChange(): Promise<void> {
    const { connection, sessionId } = this;
    const { modeId, configId } = this.target;
    // A mode update that arrives before the response sets `#currentId` to the mode that the agent applied.
    this.#currentId = undefined;
    if (configId) {
      const state = await connection.sendRequest("session/set_config_option", {
        sessionId,
        configId,
        value: modeId,
      });
      this.#currentId = this.#getCurrentId(state) ?? this.#currentId;
    } else {
      await connection.sendRequest("session/set_mode", { sessionId, modeId });
    }
    this.#currentId ??= modeId;
    if (this.#currentId !== modeId) {
      throw new Error(`the agent stayed in mode "${this.#currentId}" after a request for "${modeId}"`);
    }
  }

  #getCurrentId(state: SessionState): string | undefined {
    return getModeSelectors(state).find(({ configId }) => configId === this.target.configId)?.currentId;
  }
}

/** `configOptions` supersedes `modes` in ACP, so its selectors come first. */
function getModeSelectors({ configOptions, modes }: SessionState): ModeSelector[] {
  const selectors = (configOptions ?? []).flatMap(toModeSelector);
  if (!modes) return selectors;
  const availableIds = modes.availableModes.map(({ id }) => id);
  return [...selectors, { configId: undefined, currentId: modes.currentModeId, availableIds }];
}

function toModeSelector(option: SessionConfigOption): ModeSelector[] {
  if (option.type !== "select" || (option.category ?? option.id) !== "mode") return [];
  const choices = option.options.flatMap((entry) => ("group" in entry ? entry.options : [entry]));
  return [
    { configId: option.id, currentId: option.currentValue, availableIds: choices.map(({ value }) => value) },
  ];
}
