// Exposes the internals of a public object to the React entry point, without widening the public types.
import type { Rpc } from "./rpc.js";
import type { SessionFeed } from "./session-feed.js";

/** The `Rpc` of each `Client`, keyed by its `sessionList`, which a copy of the client shares. */
export const clientRpcs: WeakMap<object, Rpc> = new WeakMap();

/** The feed of each `SessionHandle`, keyed by its `view`, which a copy of the handle shares. */
export const sessionFeeds: WeakMap<object, SessionFeed> = new WeakMap();
