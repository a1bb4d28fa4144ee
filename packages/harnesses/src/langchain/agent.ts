import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";

/** A LangGraph state snapshot. */
export interface Checkpoint {
  readonly values: { readonly messages?: readonly BaseMessage[] };
  readonly config: RunnableConfig;
}

/** The part of a LangChain agent that the harness uses. */
export interface Agent {
  readonly options: {
    readonly model: unknown;
    readonly middleware?: readonly { readonly name: string }[];
    readonly contextSchema?: unknown;
  };
  readonly checkpointer: { deleteThread(threadId: string): Promise<void> } | boolean | undefined;
  invoke(state: never, config: never): Promise<{ messages: BaseMessage[] }>;
  readonly graph: {
    updateState(config: never, values: never, asNode: never): Promise<unknown>;
    getState(config: never): Promise<Checkpoint>;
    getStateHistory(config: never): AsyncIterable<Checkpoint>;
  };
}

/** A turn can start in the async context of an earlier one, and LangGraph would then run it as a subgraph. */
export function runAsRoot<Result>(callback: () => Result): Result {
  return AsyncLocalStorageProviderSingleton.getInstance().run(undefined, callback);
}
