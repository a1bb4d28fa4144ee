import { ConnectError } from "@connectrpc/connect";
import { Timing } from "@midturn/protocol";
import type { CaseContext } from "../define-case.js";
import { getRefusalDetail } from "../kit/expect.js";
import type { ModelExchange } from "../kit/model-exchange.js";
import { change, type IdReference } from "../kit/session-client.js";
import type { SendOptions } from "../kit/test-message.js";

/** The context of a random sequence. Each action selects its target from the current session state. */
export interface FuzzContext extends CaseContext {
  /** Generates a unique message id. */
  generateMessageId(): string;
}

interface Action {
  /** The relative probability of selecting the action. */
  readonly weight: number;
  /** Performs the action, or does nothing if it is not applicable in the current state. */
  perform(fuzzContext: FuzzContext): unknown;
}

const getLatestTurn = ({ session }: FuzzContext): IdReference | undefined => {
  const turnStartedEvent = session.log.getEvents("turnStarted").at(-1);
  return turnStartedEvent && { id: turnStartedEvent.turnId };
};
const getLastQueuedMessage = ({ session }: FuzzContext) => session.log.state.queue.at(-1);

/** Returns the latest model request whose response is still open. */
export function findOpenExchange({ model }: CaseContext): ModelExchange | undefined {
  return model.exchanges.findLast(({ request, snapshot }) => request.isOpen && snapshot);
}

const createSendAction = (
  weight: number,
  getOptions: (fuzzContext: FuzzContext) => SendOptions | false,
): Action => ({
  weight,
  perform(fuzzContext) {
    const sendOptions = getOptions(fuzzContext);
    return sendOptions && fuzzContext.session.send(fuzzContext.generateMessageId(), sendOptions);
  },
});
const createStopAction = (weight: number, options: { queue?: "CONTINUE"; graceful?: true }): Action => ({
  weight,
  perform(fuzzContext) {
    const turn = getLatestTurn(fuzzContext);
    return (
      turn &&
      (!options.graceful || fuzzContext.host.hasFeature("graceful_stop")) &&
      fuzzContext.session.stop(turn, options)
    );
  },
});
const createUpdateAction = (
  weight: number,
  createChange: (fuzzContext: FuzzContext) => ReturnType<typeof change.hold>,
): Action => ({
  weight,
  perform(fuzzContext) {
    const message = getLastQueuedMessage(fuzzContext);
    return (
      message &&
      fuzzContext.host.hasFeature("queue_editing") &&
      fuzzContext.session.updateMessage(message, createChange(fuzzContext))
    );
  },
});
const createModelAction = (
  weight: number,
  respond: (exchange: ModelExchange, fuzzContext: FuzzContext) => unknown,
): Action => ({
  weight,
  perform(fuzzContext) {
    const exchange = findOpenExchange(fuzzContext);
    return exchange && respond(exchange, fuzzContext);
  },
});

/** The actions of random sequences, keyed by their names in `--sequence`. */
export const actions: Readonly<Record<string, Action>> = {
  queue: createSendAction(10, () => ({ mode: "QUEUE" })),
  steer: createSendAction(12, () => ({ mode: "STEER" })),
  "steer-turn": createSendAction(4, (fuzzContext) => ({ mode: "STEER", turn: getLatestTurn(fuzzContext) })),
  "steer-now": createSendAction(4, () => ({ mode: "STEER", timing: "NOW" })),
  "steer-or-fail": createSendAction(2, (fuzzContext) => ({
    mode: "STEER",
    fallback: "FAIL",
    turn: getLatestTurn(fuzzContext),
  })),
  "if-idle": createSendAction(1, () => ({ mode: "IF_IDLE" })),
  interrupt: createSendAction(3, ({ host }) => host.hasFeature("interrupt") && { mode: "INTERRUPT" }),

  edit: createUpdateAction(4, ({ session }) => change.edit(session.createText("edit").text)),
  move: createUpdateAction(2, ({ session }) => change.move(session.log.state.queue.at(-2))),
  promote: createUpdateAction(3, () => change.mode("STEER", { timing: Timing.NEXT_STEP })),
  "hold-one": createUpdateAction(1, change.hold),
  "release-one": createUpdateAction(2, change.release),
  withdraw: {
    weight: 3,
    perform: (fuzzContext) =>
      fuzzContext.session.withdraw(
        getLastQueuedMessage(fuzzContext) ?? { id: fuzzContext.generateMessageId() },
      ),
  },
  hold: { weight: 1, perform: ({ session }) => session.updateQueue("HOLD") },
  release: { weight: 4, perform: ({ session }) => session.updateQueue("RELEASE") },
  stop: createStopAction(3, {}),
  "stop-continue": createStopAction(2, { queue: "CONTINUE" }),
  "stop-gently": createStopAction(2, { graceful: true }),

  say: createModelAction(8, (exchange) => exchange.streamToken()),
  reply: createModelAction(12, (exchange) => exchange.reply()),
  tool: createModelAction(10, (exchange, { host }) => {
    if (host.profile.toolName) exchange.callTool();
    else exchange.streamToken();
    exchange.finish();
  }),
  overload: createModelAction(2, (exchange) => !exchange.request.accepted && exchange.fail(429)),
  "tool-done": {
    weight: 8,
    perform: ({ model }) => model.toolUses.map(({ run, output }) => run?.release(output.token)),
  },

  disconnect: {
    weight: 3,
    perform({ session: { log } }) {
      log.unsubscribe();
      log.subscribe();
    },
  },
  kill: { weight: 0, perform: ({ host }) => host.crashAndRestart() },
};

const raceRefusalReasons = [
  "too_late",
  "revision_conflict",
  "session_busy",
  "move_across_groups",
  "queue_full",
];

/**
 * Performs the action `name`. Ignores refusals that a lost race can cause, since the invariants check the
 * resulting state.
 */
export async function performAction(name: string, fuzzContext: FuzzContext): Promise<void> {
  try {
    await actions[name]?.perform(fuzzContext);
  } catch (error) {
    if (
      !(error instanceof ConnectError && raceRefusalReasons.includes(getRefusalDetail(error)?.reason ?? ""))
    )
      throw error;
  }
}
