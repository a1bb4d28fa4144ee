// Generated from docs/spec by scripts/generate-requirements.js. Do not edit.
import type { Requirement } from "../requirement.js";

/** Every requirement of the specification, page by page. */
export const requirements: readonly Requirement[] = [
  {
    "id": "CALL-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST serve the core calls, and the calls of each feature that it declares, over the Connect protocol with JSON.",
    "page": "calls.md"
  },
  {
    "id": "CALL-2",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host SHOULD also serve Connect with binary Protobuf, gRPC and gRPC-Web, with the same behaviour.",
    "page": "calls.md"
  },
  {
    "id": "CALL-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST store a change before it acknowledges it, shows it or acts on it, so that every read that begins after a response reflects that call. If it can't determine whether the change was stored, it refuses with `unavailable`.",
    "page": "calls.md"
  },
  {
    "id": "CALL-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST give each refusal the code of its reason, a human-readable error message and a `RefusalDetail` with the reason. An `unimplemented` error, and one raised while reading or decoding the request, need no detail.",
    "page": "calls.md"
  },
  {
    "id": "CALL-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT change anything for a call that it refuses, unless the reason is `unavailable`. There is no event, and the message id or request id stays unused.",
    "page": "calls.md"
  },
  {
    "id": "CALL-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse a request that has an unknown field or an unknown enum value, at any depth, with the code `invalid_argument` and an error message that names the field (by its number, in binary) or the value. Many Protobuf JSON parsers drop both by default, which would turn `{\"mode\":\"STEER\"}` into no mode.",
    "page": "calls.md"
  },
  {
    "id": "CALL-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse an invalid request with `invalid_request` and an error message that names the field.",
    "page": "calls.md"
  },
  {
    "id": "CALL-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse an unknown id with `agent_not_found`, `session_not_found`, `message_not_found`, `turn_not_found`, `approval_not_found`, `input_not_found` or `file_not_found`. A turn id that the session never had is unknown wherever it appears; an ended turn's is not. Only `CreateSession` creates a session, and only CHANGE-8 accepts an unknown message id.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST create a session for a new `session_id` in `CreateSession`: `IDLE`, with no events, the given `metadata`, the caller as `owner`, and the named agent or else the default one. For an id that exists it MUST return the session's current state and change nothing, or refuse with `session_conflict` if the request names another agent. IMPORT-1 covers a session that starts with a history.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST paginate the transcript in `GetSession` from the newest entries backwards: at most `page_size` to a page (100 if unset), oldest first within it, and a `next_page_token` exactly when older ones remain. The pages together hold each entry once.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST isolate sessions. Message ids and request ids are per session, and nothing sent to or done in one session appears in another's events, queue or model requests, or waits for another's turn.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `session_management` MUST return from `ListSessions` each undeleted session that the caller may read, once across its pages, the most recently created first. `WatchSessions` sends such a page as its first frame, then each session that is created or changed, in its current state, and the id of each that is deleted. Consecutive changes to one session may be merged.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `session_management` MUST replace all of a session's metadata on `UpdateSession`, with a `session_updated` event. The last call to arrive wins.",
    "page": "calls.md"
  },
  {
    "id": "SESSION-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `session_management` MUST, on `DeleteSession`, abort the session's work, start none of its queue and erase its content. Its open streams, and every later call that names it, `CreateSession` included, are refused with `session_deleted`. A duplicate `DeleteSession` succeeds.",
    "page": "calls.md"
  },
  {
    "id": "CAP-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST declare an agent's capabilities identically in `GetCapabilities`, `CreateSession`, `GetSession` and `ListAgents`, and consistently: `steering`, `receipt` and `heartbeat_interval_ms` are set; `steer_placement` is set exactly when it steers; `media_types` is non-empty exactly with `files`; and `steer_media_types` is empty unless it steers and has `files`.",
    "page": "capabilities.md"
  },
  {
    "id": "CAP-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse a `CreateSession` whose `required_features` has any that the agent doesn't declare, known to the host or not, with `feature_unsupported` and exactly those in `missing_features`. It creates nothing, and checks an existing session's agent in the same way.",
    "page": "capabilities.md"
  },
  {
    "id": "CAP-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse an option whose feature the agent doesn't declare with `feature_unsupported`, naming the feature in `missing_features`, on idle and busy sessions alike: `mode` or `fallback` `INTERRUPT` without `interrupt`, `graceful` without `graceful_stop`, and a file part without `files`. A host that knows the field or value does the same for `replaces_message_id` without `rewind`, `history` or `fork_from` without `history_import`, `CONTEXT` without `context_messages`, `COLLECT` without `collect` and `options` without `message_options`; an older one refuses by CALL-6. It MUST fail a call whose feature the agent doesn't declare with the code `unimplemented`. If it serves that call for other agents, it may instead refuse with `feature_unsupported`, or with `approval_not_found`, `input_not_found` or `file_not_found`, since such an agent has no approvals, input requests or files.",
    "page": "capabilities.md"
  },
  {
    "id": "CAP-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST resolve `timing` to `NOW` only for a steer that asks for it, to an agent with `steer_now`. Any other message is admitted with `timing` `NEXT_STEP`, which its sender can see, and is treated so.",
    "page": "capabilities.md"
  },
  {
    "id": "CAP-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `agent_settings` MUST list every agent in `ListAgents`, the default one first, and on `UpdateAgent` store `QUEUE` or `STEER`, remove the setting for `DEFAULT`, and keep it for an unset value. The result applies to the next message of every session of that agent, changes none already admitted, and with `durable` survives a restart.",
    "page": "capabilities.md"
  },
  {
    "id": "CHANGE-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST let exactly one side win when a change races a take. Either the change is applied and no later request holds the old content, or it is refused with `too_late` and the current message in the detail. Every change to a message that can't be changed is refused in that way, except a duplicate.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST treat `request_id` as an idempotency key: it responds to a duplicate `UpdateQueue` or `UpdateMessage` (the same `request_id`, sender and request) with the current state of the messages that the first call returned, and changes nothing, whatever has happened since. It refuses the same `request_id` with another request with `request_conflict`. Request ids are per session and sender, and the two calls share them.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST increment a message's `revision` for each `UpdateMessage`, `WithdrawMessage` or `UpdateQueue` that changes it, and for nothing else: not for a fallback, a take or a stop's hold. It refuses an `UpdateMessage` for a changeable message that names another revision with `revision_conflict` and the message in the detail.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `queue_editing` MUST replace all of a message's content on `edit`, validate it as it validates a new message's, and keep the message's id, state and position. An edited steer that now meets a fallback condition falls back.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `queue_editing` MUST, on `move`, put the message before `before_message_id`, or last if that is unset, within its segment of the queue (ORDER-1), and deliver in the new order. Its rank becomes the one just beyond the last message that it passes, and all others keep their order of rank. It refuses a `before_message_id` that is not in that segment with `move_across_groups`.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `queue_editing` MUST, on `change_mode`, route the message as if it arrived now with that mode, under the same id. It gets a new rank, group, `requested_mode` and `timing`, loses its old `reason`, `fallback_reason` and `failure`, and keeps its `fallback` unless one is given.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `queue_editing` MUST, on `hold`, make the message `HELD` with `held_by_request`, and on `release`, make a `HELD`, `FAILED` or `UNCONFIRMED` one `QUEUED` at its rank, without `reason` or `failure`. A released steer waits for a turn; it doesn't steer. Holding a `HELD` message, or releasing a `QUEUED` or `STEERING` one, succeeds and changes nothing.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST make a changeable message `WITHDRAWN` atomically on `WithdrawMessage`, and leave the others in order. Withdrawing a `WITHDRAWN` message succeeds and changes nothing. It MUST, on `WithdrawMessage` for an id that it has not seen, store and return a `WITHDRAWN` message with that id, the caller as `sender`, `revision` 1 and no content. Any later send of that id by that sender is a duplicate: it returns that message, and nothing runs. It MAY also withdraw a message that has opened a turn and has not left the host, as while the turn waits for a worker. In one transaction, it then stops that turn with `CONTINUE`, ends it, and withdraws the requeued message.",
    "page": "changing.md"
  },
  {
    "id": "CHANGE-9",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST apply `UpdateQueue` atomically to the messages now in the queue that the caller may change, and return those that it changed, in queue order. `HOLD` makes `QUEUED` and `STEERING` ones `HELD` with `held_by_request`. `RELEASE` makes `HELD` ones `QUEUED` at their ranks, before any of them opens a turn, and leaves `FAILED` and `UNCONFIRMED` ones alone. `CLEAR` withdraws every changeable one. The running turn and later messages are not affected.",
    "page": "changing.md"
  },
  {
    "id": "FILE-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `files` MUST give each file part an `id` and a `size`, keep its `media_type` and `name`, and leave its `data` out of every message that it returns or emits. `GetFile` returns the same bytes. A part in a request may give the `id` of a file of the same session in place of `data`. It MUST refuse a file that matches none of `media_types` with `media_type_unsupported`, in every mode and in an edit.",
    "page": "changing.md"
  },
  {
    "id": "FILE-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `files` MUST give the model the same parts for a message however it is routed: to an idle session, queued, steered, interrupting, after a fallback, a hold or a restart. A message may consist of files alone.",
    "page": "changing.md"
  },
  {
    "id": "LIMIT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse input that exceeds one of its declared limits with `limit_exceeded`, and accept input that is exactly at it. It never truncates. A request too large to read at all needs only the code `resource_exhausted`. It MUST refuse a new message with `queue_full` when the queue already has `max_queue_depth` messages, in any states. It evicts nothing, and duplicates, stops, withdrawals and other changes still work.",
    "page": "changing.md"
  },
  {
    "id": "CLIENT-1",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST give each new message an id that the session has never had, also when its text equals an earlier message's or the client has restarted, and each new change a new `request_id`.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-2",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST retry a call whose outcome is unknown with the same ids and the same request, and never under a new id. If it stops retrying, it reports the outcome as unknown, not as a message that was not sent.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-3",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST keep the order of its sends to one session: it doesn't send a message until the one before it has been acknowledged, refused or abandoned. While it retries a send, also after `rate_limited`, later sends wait. Stops, withdrawals and answers to approvals and input requests bypass this send queue.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-4",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST report a refusal to its caller, with its reason, and not retry it automatically, except that it may retry `rate_limited` with the same ids. After `revision_conflict` or `too_late` it doesn't apply the change to a newer revision or send it as a new message.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-5",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST NOT resend or release a message automatically once the host has acknowledged it. One that fell back is still queued, and one that is `HELD`, `FAILED` or `UNCONFIRMED` waits for the user.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-6",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST NOT report a message as delivered until the host reports `DELIVERED`. An acknowledgement only means stored. It follows the message by its id, through a fallback, to the turn that delivers it.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-7",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST stop a turn with `StopTurn` and the id of the turn that its user meant, also in a retry when another turn has started. Disconnecting does not stop a turn.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-17",
    "level": "MUST",
    "subject": "client",
    "text": "A client that answers input requests MUST do so with `AnswerInput` and the id of the request that its user saw, never with a message.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-18",
    "level": "MUST",
    "subject": "client",
    "text": "A client that rewinds MUST retry a rewind whose outcome is unknown with the same `message_id` and `replaces_message_id`, and stop showing the removed entries once it has the new snapshot or the `rewound` event.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-8",
    "level": "MUST",
    "subject": "client",
    "text": "A client that shows a session MUST show the fold of its snapshot and the later events, with each event applied once and each message shown once. It skips an event whose `sequence` it has already applied, and on a gap in `sequence` takes a new snapshot and streams from its cursor. A call's response never replaces newer state from the stream, and the output of an abandoned step is dropped.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-9",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST reconnect when a stream breaks, fails with `unavailable`, or ends before its last event, from the cursor of the last frame that it applied. It passes cursors back unchanged, and only for the session that issued them.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-10",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST treat a stream that has been idle for a bounded multiple of `heartbeat_interval_ms` as broken, and one that sends only heartbeats as healthy.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-11",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST, on `cursor_expired`, take a new snapshot, replace its state with it, and stream from the new cursor. After a restore, the new snapshot can have a lower `sequence`.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-12",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST confine a `StreamSessions` frame's `error` to that session and continue with the others. For a reason other than `cursor_expired`, it reports the error and stops requesting that session.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-13",
    "level": "MUST",
    "subject": "client",
    "text": "A client MUST ignore the events, fields, parts and transcript entries that it doesn't know, and still advance its cursor. An unknown enum value, reason, code or feature is no error.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-14",
    "level": "SHOULD",
    "subject": "client",
    "text": "A client SHOULD use backoff between retries and between reconnects: a growing, randomized and bounded delay.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-15",
    "level": "SHOULD",
    "subject": "client",
    "text": "A client SHOULD watch all its sessions over one `StreamSessions` call. A browser has six HTTP/1.1 connections to a host, and a stop needs one of them.",
    "page": "clients.md"
  },
  {
    "id": "CLIENT-16",
    "level": "SHOULD",
    "subject": "client",
    "text": "A client SHOULD list the features that it requires in `required_features`, and show the user each message's state, `reason`, `fallback_reason` and `may_have_been_seen`.",
    "page": "clients.md"
  },
  {
    "id": "CRASH-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST keep through a crash everything that it acknowledged or showed: sessions, events with their sequences, messages with their states, order and files, and deletions. Cursors stay valid, held messages stay held, and a duplicate of an earlier call is still detected.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST recover every session that had a running turn or a `QUEUED` message, without a client request, and run its queue in order.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` and `resumes_turns` MUST resume a turn that was not stopping, under the same id and with no second `turn_started`. An open step with no tool call ends `ABANDONED` and is retried as the next step. `PROCESSING` messages stay taken and are in that request, once, and `STEERING` ones still join the turn. No finished step is repeated. Open approvals stay open, under the same ids and in the same step, and one that is approved after the restart runs its tool, once.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST give a tool call that had no stored result and no open approval or input request at the crash the result `UNKNOWN`, and not run it again. Its step ends `CUT` unless one of those keeps it open, and stays in the transcript with the results that were stored. The exceptions are an approved call that the host knows never started, and one that it knows never received its answer: it may still run or continue, once.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` but not `resumes_turns` MUST end a turn that was not stopping `LOST`, with its open step `CUT`, and resolve its taken messages by DELIVER-7. If that leaves one `UNCONFIRMED`, every `QUEUED` and `STEERING` message becomes `HELD` with `turn_lost`, and so does a later message that names the turn. Otherwise waiting steers fall back and the queue continues.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST end a turn that was stopping at the crash with its stop's reason, not `LOST`, without resuming it. The stop's hold stays in effect.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` and `resumes_turns` MUST end a turn `FAILED` with the code `host_crashed` after a bounded number of crashes with no step finished between them, and hold the queue as for any failure.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-8",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host that is shutting down SHOULD send no model request for a new turn, let running turns reach a boundary within a bounded deadline, hand them over there without counting a crash, and end its streams and refuse further calls with `unavailable`.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-9",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST NOT write to data whose format is newer than it knows, or run a turn that another host on the same data is running.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-11",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host that shares its data with other hosts SHOULD NOT start or take over a turn whose agent it lacks, as during a rolling deploy that adds an agent. It leaves that turn to a host that has the agent.",
    "page": "crashes.md"
  },
  {
    "id": "CRASH-10",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `durable` MUST NOT let a turn id, an approval id, a cursor or a page token from before a restore identify anything else after it. It refuses an id that the restored data lacks with `turn_not_found` or `approval_not_found`, and such a cursor or page token with `cursor_expired`. It never continues an open stream with events that don't follow the ones that it sent, and never applies a harness's output to a turn that was restored to an earlier state.",
    "page": "crashes.md"
  },
  {
    "id": "EVENT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST number a session's events from 1 with no gaps, and never change one: every reader gets the same event for a `sequence`, live or later. Deltas are events like any other.",
    "page": "events.md"
  },
  {
    "id": "EVENT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST return from `GetSession` exactly the fold of the events up to the response's `sequence`, with a `cursor` that resumes after that event. This applies at all times, also in the middle of a step.",
    "page": "events.md"
  },
  {
    "id": "EVENT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST emit a `queue_status` for each message that it admits and for every change to one, containing the whole message in its new state. `position` is the message's index in the queue after that event, also when that is 0, and is unset exactly when the message is `DELIVERED` or `WITHDRAWN`. Messages that only shift get no event. `GetMessage` returns what the latest of these events contains, in any state.",
    "page": "events.md"
  },
  {
    "id": "EVENT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST set `actor` to the sender whose call caused the event, including the events that follow from it atomically, and leave it empty for events that the harness or the host initiated.",
    "page": "events.md"
  },
  {
    "id": "EVENT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST run at most one turn at a time in a session, and give each turn a unique id, one `turn_started` and one `turn_ended`. Those two and every event between them carry the turn's id in `turn_id`, whatever they are about; events between turns, and `entry_imported` events, carry none. No model request or tool of a turn starts outside that span.",
    "page": "events.md"
  },
  {
    "id": "EVENT-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST follow `turn_started` atomically with a `PROCESSING` status for each of its `message_ids`, in order, and resolve everything before `turn_ended`: no step is open, no approval or input request is open, and no message is `PROCESSING` or `STEERING`. The turn's `sender` is that of its first opening message. An agent turn has no opening message.",
    "page": "events.md"
  },
  {
    "id": "EVENT-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST put every delta, `tool_call`, `tool_result`, approval event and input request event inside a step, between its `step_started` and its `step_ended`. Steps don't overlap, and are numbered from 1 within the turn with no gaps. `step_ended` repeats the number and has an outcome: `FINISHED`, `CUT`, or `ABANDONED`, which a step that has a tool call never is.",
    "page": "events.md"
  },
  {
    "id": "EVENT-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST report the model's text in order, with nothing added, dropped or repeated, as `text_delta` events that it emits while the response is still streaming. It may merge or split deltas, but never within a Unicode code point. A turn whose agent finishes with no stop and no failure ends `COMPLETED`.",
    "page": "events.md"
  },
  {
    "id": "EVENT-9",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `reports_steps` MUST make each step one model request with its tool calls. A request that is retried after it produced output ends its step `ABANDONED`, and the retry is the next step. One that produced none may be retried within its step.",
    "page": "events.md"
  },
  {
    "id": "REWIND-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `rewind` MUST apply a rewind atomically, in this order. It makes every `QUEUED` and `STEERING` message `HELD` with `rewound`. It stops a running or stopping turn hard with `HOLD`, and ends it without waiting for its work, so no later output of that turn is shown. It emits `rewound`, which removes the entries. It then routes the new message as on an idle session, and as if it named no turn.",
    "page": "history.md"
  },
  {
    "id": "REWIND-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `rewind` MUST keep the removed entries out of every later model request, and keep the entries before them. A removed compaction no longer applies: requests use the latest one that remains, if any. With `durable`, this survives a crash.",
    "page": "history.md"
  },
  {
    "id": "REWIND-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `rewind` MUST refuse a cursor that precedes a `rewound` event with `cursor_expired`. An open `StreamSessions` that started from such a cursor gets that error in place of the event. A stream that starts with no cursor still gets every event of the log, and an open `StreamTurn` continues.",
    "page": "history.md"
  },
  {
    "id": "REWIND-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `rewind` MUST refuse a rewind with `message_not_found` if the transcript has no entry for the replaced message: it is unknown, undelivered or already removed. It refuses one with `mode` `IF_IDLE` during a turn with `session_busy`, one with `mode` `CONTEXT` with `invalid_request`, and one from a sender who may not stop other senders' turns with `permission_denied`.",
    "page": "history.md"
  },
  {
    "id": "REWIND-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `rewind` MUST treat a duplicate of a rewind as any duplicate, and remove nothing more. A removed message stays `DELIVERED` in `GetMessage`, its id stays used, and a duplicate of it runs nothing.",
    "page": "history.md"
  },
  {
    "id": "IMPORT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `history_import` MUST create the session and its entries atomically, with one `entry_imported` event for each entry, in order, from `sequence` 1. Each entry has its event's `sequence` and `imported` set. The host assigns turn ids and step numbers. The session is `IDLE` with an empty queue, and no turn starts.",
    "page": "history.md"
  },
  {
    "id": "IMPORT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `history_import` MUST give the model the imported entries in later requests, files included, as DELIVER-6 specifies for any entry. It runs no imported tool call. An imported message is `DELIVERED` and its id is used, but it claims no receipt.",
    "page": "history.md"
  },
  {
    "id": "IMPORT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `history_import` MUST copy into a fork the source's entries before `before_message_id`, or every ended turn if that is unset, with their files. The source is unchanged, and no later change to either session, deletion included, affects the other. It refuses a source that the caller may not read with `session_not_found`, and a `before_message_id` that is not in its transcript with `message_not_found`.",
    "page": "history.md"
  },
  {
    "id": "IMPORT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `history_import` MUST refuse an invalid history with `invalid_request`, and an import or a fork that exceeds `max_import_entries` or `max_import_bytes` with `limit_exceeded`. It creates nothing.",
    "page": "history.md"
  },
  {
    "id": "IMPORT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `history_import` MUST respond to a duplicate import or fork with the session's current state, and import nothing more, whatever has happened to the session or its source since. It refuses another `history` or `fork_from` for an existing session with `session_conflict`.",
    "page": "history.md"
  },
  {
    "id": "CONTEXT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `context_messages` MUST admit a context message as `QUEUED` in the `BACK` group, whatever turn it names, and never let it start, extend, cut or interrupt a turn. It can therefore be `QUEUED` in an idle session.",
    "page": "inputs.md"
  },
  {
    "id": "CONTEXT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `context_messages` MUST take every `QUEUED` context message when a turn starts, without listing it in `message_ids`. With `NATIVE` steering and `reports_steps`, it also takes them with any steer, and at each boundary after a step with tool calls, unless STEER-4 forbids the take. One with a file that matches none of `steer_media_types` waits for the next turn, and so do later ones. The model reads the messages of one take in order of rank.",
    "page": "inputs.md"
  },
  {
    "id": "CONTEXT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `context_messages` MUST mark a context message in each model request so that the model can distinguish it from a user's message, without changing its stored content. Its transcript entry keeps the `mode`.",
    "page": "inputs.md"
  },
  {
    "id": "CONTEXT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `context_messages` MUST NOT hold a context message for a stop, a failure, a lost turn or a rewind: it stays `QUEUED`, or is requeued as `QUEUED`, for the next turn. A client can hold it, and it becomes `FAILED` or `UNCONFIRMED` as any taken message does.",
    "page": "inputs.md"
  },
  {
    "id": "CONTEXT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `context_messages` MUST refuse a context message with `permission_denied` if its sender may not steer other senders' turns. It refuses one with `queue_full` when the queue has half of `max_queue_depth` messages, and with `limit_exceeded` past half of `max_queue_bytes`, so that context messages never exclude the message that would start their turn.",
    "page": "inputs.md"
  },
  {
    "id": "COLLECT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `collect` MUST treat a `COLLECT` message as a `QUEUE` message, except that a burst opens one turn together. Each message keeps its id, sender and receipt, and can be changed until the take. The turn's `sender` is that of the first.",
    "page": "inputs.md"
  },
  {
    "id": "COLLECT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `collect` MUST start a burst's turn `collect_debounce_ms` after the latest `create_time` in the burst, or when the session becomes idle if that is later, without a client request. The delay after the earliest `create_time` is bounded, and an edit does not extend it. There is no delay for a burst in the `FRONT` group, or once a `QUEUED` message ends the burst. During the delay, an `IF_IDLE` message is refused with `session_busy`.",
    "page": "inputs.md"
  },
  {
    "id": "COLLECT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `collect` and `durable` MUST start the turn of a burst whose delay a crash interrupted, without a client request.",
    "page": "inputs.md"
  },
  {
    "id": "OPTION-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `message_options` MUST refuse a message whose `options` has an undeclared name or choice with `invalid_request`. It stores every declared option on an admitted message: the sender's choice, or else the default.",
    "page": "inputs.md"
  },
  {
    "id": "OPTION-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `message_options` MUST run a turn with the options of its opening messages, and report them in `turn_started`. Messages with different options never open a turn together. A message keeps its options through edits, fallbacks, holds and crashes, and a resumed turn keeps its own.",
    "page": "inputs.md"
  },
  {
    "id": "OPTION-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `message_options` MUST apply the fallback of a steer whose options differ from its turn's, with `options_differ`. The options of a context message have no effect.",
    "page": "inputs.md"
  },
  {
    "id": "INPUT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `input_requests` MUST emit `input_requested` between a call's `tool_call` and its `tool_result`, and suspend that call until the request is resolved. The first `AnswerInput` wins, is emitted as `input_resolved` and reaches the call; any later one changes nothing, and returns the first answer. A declined request does not end the turn.",
    "page": "inputs.md"
  },
  {
    "id": "INPUT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `input_requests` MUST refuse an answer to an open request with `invalid_request` if it is not declined and its `json` is malformed or does not satisfy the request's `schema`. The request stays open.",
    "page": "inputs.md"
  },
  {
    "id": "INPUT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `input_requests` MUST NOT let a message answer or close an input request, whatever its text or `timing`, unless it interrupts the turn or rewinds. Steers wait behind the request, and are kept. A graceful stop leaves it open.",
    "page": "inputs.md"
  },
  {
    "id": "INPUT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `input_requests` MUST close an open request with `cancelled` set when its turn is stopped hard, is interrupted or ends, and before its call's result. A call that a stop ends in this way is never `SKIPPED`, because it has started. A later answer gets the cancellation, and reaches nothing.",
    "page": "inputs.md"
  },
  {
    "id": "INPUT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `input_requests`, `durable` and `resumes_turns` MUST keep an open request through a crash, under the same id and in the same step, and continue its call with the answer at most once. A call that may already have received its answer gets the result `UNKNOWN`.",
    "page": "inputs.md"
  },
  {
    "id": "AGENT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `agent_turns` MUST start an agent turn with no `message_ids`, and with the `sender` and `options` of the turn whose work requested it. Messages queue behind it, steer it and interrupt it, and clients stop it, as with any turn.",
    "page": "inputs.md"
  },
  {
    "id": "AGENT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `agent_turns` MUST start a requested turn only when no turn is running and no message is waiting to open one. Requests that wait together start one turn. A stop, a failure or a rewind that holds the queue discards a waiting request.",
    "page": "inputs.md"
  },
  {
    "id": "ADMIT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST respond to an admitted message with its current state: its `id`, `content` and `metadata` as sent (but see FILE-1 and AUTH-6), its `sender` and `create_time`, `revision` 1, `requested_mode` as sent, and `mode`, `timing`, `fallback` and `group` as resolved, none of them unset. The response waits for no model, tool or turn.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST treat `message_id` as an idempotency key: it responds to a duplicate (the same `message_id`, sender and request) with the message's current state, and does nothing else. This applies in every state, after an edit, when the queue is full or the session busy, and when the copies arrive together. The request is its original `content`, `metadata` and `options` in any order, `mode`, `turn_id`, `replaces_message_id`, `fallback` and `timing`, where an unset `fallback` or `timing` equals its default.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST let the id alone identify a message: it refuses a used `message_id` with another request or another sender with `message_conflict`, and never merges messages that have different ids, even if their content is equal.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST resolve an unset `mode` at admission, by the agent's `mid_stream_behavior`: the setting stored by `UpdateAgent`, else the host's configuration, else `STEER` where `steering` is `NATIVE` and `QUEUE` elsewhere. It never changes a `mode` that the sender set. An unset `fallback` is `QUEUE`, and an unset `timing` is `NEXT_STEP`.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST give a new message the outcome of the first matching row of the routing table. In particular, a message with a `turn_id` steers or interrupts that turn and no other, and one without targets the running turn unless that is stopping.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse an `IF_IDLE` message with `session_busy` while a turn is running or stopping or a burst is delayed, and admit it otherwise, whatever is held. Of several that race for an idle session, one wins.",
    "page": "messages.md"
  },
  {
    "id": "ADMIT-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT let a `QUEUE` message affect the running turn: it is in none of that turn's model requests, and cuts or cancels nothing.",
    "page": "messages.md"
  },
  {
    "id": "ORDER-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST keep the queue, after every event, in four segments, each in order of rank: `PROCESSING` messages, `STEERING` messages, the rest of the `FRONT` group, the rest of the `BACK` group. `HELD`, `FAILED` and `UNCONFIRMED` messages keep their positions. Neither ids nor clocks determine order.",
    "page": "messages.md"
  },
  {
    "id": "ORDER-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST start a turn atomically whenever a session has a `QUEUED` message and no turn, without a client request, unless it is shutting down. So no snapshot shows an idle session with a `QUEUED` message, and a message sent on seeing `turn_ended` can't overtake one that was waiting. Context messages and a delayed burst are exempt.",
    "page": "messages.md"
  },
  {
    "id": "ORDER-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST open a turn with the first `QUEUED` message of the queue, skipping context messages and those in other states. A `BACK` message opens it alone, unless it begins a burst. A `FRONT` message is batched with the `QUEUED` messages that follow it, up to the first that is in `BACK`, is from another sender or has other `options`.",
    "page": "messages.md"
  },
  {
    "id": "ORDER-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST give the model one sender's steers and interrupts in order of rank, whether they joined a turn, fell back or were requeued, and likewise that sender's `QUEUE` messages. Steers and interrupts may overtake `QUEUE` messages, and any message may overtake one that is `HELD`, `FAILED` or `UNCONFIRMED`.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST change a message's state only as the diagram allows, with `turn_id` and `reason` set as its table specifies. `DELIVERED` and `WITHDRAWN` are final, and no event about the message follows them. A `HELD`, `FAILED` or `UNCONFIRMED` message changes only on a client's request.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST put each delivered message in the conversation exactly once and whole: every part, in order, with its text unchanged, in the user's role. No model request contains it twice, and none contains a message's or a session's `metadata`.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT send the model a message that is not `PROCESSING` or `DELIVERED`. So it stores the take before the request is sent. The one exception is a message that has been `UNCONFIRMED`, which may remain in the harness's own history.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST mark a message `DELIVERED` when, and only when, what its declared `receipt` proves is true. With `MODEL_REQUEST` or `HISTORY`, that event comes before any output that answers the message.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST set a delivered message's `turn_id` and `step` to where it entered the conversation: it follows the output of all lower steps, and precedes that of `step`. That step may be abandoned or never start. Messages with the same `step` are delivered in the order that the model reads them.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST keep the model's view and the transcript consistent. Each later request contains the delivered messages and the text of finished steps, in the transcript's order, and nothing of an abandoned step. Whether it contains the text of a step that a stop or a failure cut is the host's choice. A harness may shorten a long history, and may omit a turn that has a step with the finish reason `content_filter`, but never reorders the history.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST resolve a taken message that gets no receipt, by the end of its turn, as the table below specifies. It is requeued only if it is known not to be in the conversation. Otherwise it is `UNCONFIRMED` with `no_receipt`, and is never sent again automatically. It MUST set `may_have_been_seen` on a message that becomes `UNCONFIRMED`, and on one that is requeued after it was in a model request that the provider did not reject. It never clears the flag.",
    "page": "messages.md"
  },
  {
    "id": "DELIVER-8",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host with `MODEL_REQUEST` receipts SHOULD withhold a receipt until the provider has sent output or finished its response. Status 200 is not enough: an error that arrives in the stream before any output rejects the request, and leaves the message undelivered.",
    "page": "messages.md"
  },
  {
    "id": "OUTPUT-1",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host that reports finish reasons SHOULD end a turn whose last response was truncated with `LIMIT` and the finish reason `length`, and continue with the queue. The messages in that request are `DELIVERED`, also with `INFERRED` receipts.",
    "page": "output.md"
  },
  {
    "id": "OUTPUT-2",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host that reports finish reasons SHOULD end a turn whose last response was a refusal or was filtered with `FAILED`, the code `content_filtered` and the finish reason `content_filter`.",
    "page": "output.md"
  },
  {
    "id": "OUTPUT-3",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host that reports finish reasons SHOULD NOT run a tool call of a truncated, refused or filtered response, whether the call's arguments are complete, partial or missing. If it reports the call, the outcome is `SKIPPED`.",
    "page": "output.md"
  },
  {
    "id": "OUTPUT-4",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host SHOULD set a step's `usage` to the token counts that the provider reported, also if the step is then cut or abandoned. A count that is unknown is unset, not zero, and so is the whole `usage` if the provider reported none.",
    "page": "output.md"
  },
  {
    "id": "PART-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host that emits `source`, `file` or `data` events MUST emit them inside a step, in the order of the output, and keep them in that step's transcript entry as the fold specifies.",
    "page": "output.md"
  },
  {
    "id": "PART-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host that reports a file in a step or a tool result MUST give it an `id` and a `size` and no `data`, and return its bytes from `GetFile`.",
    "page": "output.md"
  },
  {
    "id": "PART-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host that reports a tool's `structured_output` MUST store it as JSON text, separately from `output`. The model reads only the result's `output` and `files`, into which a harness may copy the structured output, and never a `data` part.",
    "page": "output.md"
  },
  {
    "id": "PART-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host that emits `tool_progress` MUST emit it after its call's `tool_call` and before that call's `tool_result`. It is not part of the transcript.",
    "page": "output.md"
  },
  {
    "id": "COMPACT-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `compaction` MUST emit `context_compacted` for each compaction, and keep the transcript whole. If `last_entry_sequence` is set, it identifies the last transcript entry of the prefix: later requests contain the summary in place of that prefix, and the entries after it as DELIVER-6 specifies. A harness that does not expose the prefix or the summary leaves that field unset.",
    "page": "output.md"
  },
  {
    "id": "COMPACT-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `compaction` MUST NOT replace a message with a summary in the request that delivers it. That request contains the message whole.",
    "page": "output.md"
  },
  {
    "id": "COMPACT-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `compaction` MUST admit messages during a compaction as at any other time. Steers wait until it ends, and then reach the model whole and in order.",
    "page": "output.md"
  },
  {
    "id": "COMPACT-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `compaction` and `durable` MUST lose no message and no history in a crash during a compaction. Until `context_compacted` is stored, the previous context stays in effect.",
    "page": "output.md"
  },
  {
    "id": "COMPACT-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `compaction` MUST end a turn `FAILED` with the code `context_overflow` if its request still exceeds the context window after a bounded number of compactions.",
    "page": "output.md"
  },
  {
    "id": "AUTH-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host that requires credentials MUST refuse every call, streams included, that has none or wrong ones with `unauthenticated`, regardless of its body.",
    "page": "security.md"
  },
  {
    "id": "AUTH-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST take the sender and the tenant from the credentials alone, and isolate tenants: session ids are per tenant, and nothing crosses from one to another. `sender`, `owner` and `actor` name the same caller in the same way, and so does `caller` in `GetCapabilities`, if it is set.",
    "page": "security.md"
  },
  {
    "id": "AUTH-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST treat a session as nonexistent for a caller who may not read it: calls are refused with `session_not_found`, and lists leave it out. Only `CreateSession` differs, and refuses with `session_conflict`. By default only a session's creator may read it. A caller who may read it but lacks the permission for the call is refused with `permission_denied`.",
    "page": "security.md"
  },
  {
    "id": "AUTH-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT let a sender act on another sender's turn without permission. Their steer or interrupt gets the `fallback_reason` `not_permitted`, ends nothing, and if it runs, does so from the `BACK` group in a turn of their own. Their `StopTurn`, `AnswerApproval` and `AnswerInput` are refused with `permission_denied`.",
    "page": "security.md"
  },
  {
    "id": "AUTH-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse with `permission_denied` an edit by anyone but the message's sender and, without permission, any other change to another sender's message or a move ahead of one. `UpdateAgent` needs a separate permission.",
    "page": "security.md"
  },
  {
    "id": "AUTH-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host that filters or rewrites input MUST do so identically for every mode and for edits, on idle and busy sessions, before it stores anything. It refuses with `input_rejected`, and what it rejected or removed reaches no event and no model.",
    "page": "security.md"
  },
  {
    "id": "AUTH-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT treat what a tool or a model produced as a user's message, whatever its text. It causes no `queue_status`, and a tool's output reaches the model only as that tool's result. The text of a turn request is a context message, not a user's.",
    "page": "security.md"
  },
  {
    "id": "AUTH-8",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host SHOULD by default listen only on loopback, require credentials, check them before it reads a body, refuse a `Host` or `Origin` header that it doesn't expect, and keep content and keys out of its logs and its failure messages.",
    "page": "security.md"
  },
  {
    "id": "AUTH-9",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host SHOULD tell the model who wrote each message once a conversation has several senders, without changing the stored content.",
    "page": "security.md"
  },
  {
    "id": "AUTH-10",
    "level": "MUST",
    "subject": "host",
    "text": "A host that lets a sender steer other senders' turns but not stop them MUST NOT let that sender end such a turn. Their interrupt gets the `fallback_reason` `not_permitted`, their steer's `fallback` `INTERRUPT` is resolved to `QUEUE`, and their `StopTurn` is refused with `permission_denied`.",
    "page": "security.md"
  },
  {
    "id": "STEER-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host that steers MUST deliver a steer that it takes within the turn that the steer's `turn_id` names, with no new `turn_started`, unless the steer is requeued or is `UNCONFIRMED`. The turn keeps its `sender` and `message_ids`.",
    "page": "steering.md"
  },
  {
    "id": "STEER-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `NATIVE` steering MUST take the waiting steers at each boundary, so that a steer that was acknowledged before a step's last `tool_result` is in the next model request, unless STEER-4 forbids the take. Without `reports_steps` nothing pauses the harness at a boundary, so a steer that is taken just as the last result comes may be in the request after that.",
    "page": "steering.md"
  },
  {
    "id": "STEER-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host that steers MUST take all waiting steers together, in queue order, and give them to the model in that order.",
    "page": "steering.md"
  },
  {
    "id": "STEER-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host that steers MUST NOT take a steer while the turn is stopping, has used its last allowed step or has an open approval or input request, or while an earlier take is unresolved. There are two exceptions to the last, where the messages have the same outcome: steers may join a take whose step was abandoned or whose turn was resumed, and with `INFERRED` receipts an unresolved take blocks nothing.",
    "page": "steering.md"
  },
  {
    "id": "STEER-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host that declares `AFTER_TOOL_RESULTS` MUST give the model each steer as a separate message or block, in the user's role, after every tool result of the step before it and never inside one.",
    "page": "steering.md"
  },
  {
    "id": "STEER-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host that steers MUST NOT cancel anything for a `NEXT_STEP` steer. Every tool call of the step runs to its real result. With `reports_steps`, the model's stream also runs to its end.",
    "page": "steering.md"
  },
  {
    "id": "STEER-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `steer_now` MUST, for a waiting steer whose `timing` is `NOW`, abort the model's stream without waiting for its end, end the step `CUT` with its partial text kept, and continue the same turn with a request that contains that text and then every waiting steer. It MUST let running tools finish with their real results when a `NOW` steer arrives, and give the calls that have not started the outcome `SKIPPED` without running them. An open approval stays open (TOOL-5).",
    "page": "steering.md"
  },
  {
    "id": "STEER-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `extends_turns` MUST continue the same turn, in a further step, when a steer is waiting as the agent finishes its answer, unless STEER-4 forbids the take or the host is shutting down. Checking for steers and ending the turn are one atomic operation: a steer that was acknowledged as `STEERING` is seen, and a later one finds the turn ended.",
    "page": "steering.md"
  },
  {
    "id": "FALLBACK-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST apply a steer's fallback atomically when it meets a fallback condition, at admission or while it is `STEERING`, with that condition's `fallback_reason`. A hold by STOP-3, FAIL-2 or CRASH-5 takes precedence, whatever the steer's `fallback`. It MUST apply the fallback of every steer that is still `STEERING` as its turn ends, before `turn_ended`. The reason is `steer_undelivered` if the turn completed and could have taken it, and otherwise `turn_ended`.",
    "page": "steering.md"
  },
  {
    "id": "FALLBACK-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST handle a steer that falls back as its `fallback` specifies, and not affect the running turn for `QUEUE` and `FAIL`. With `QUEUE`, the steer becomes `QUEUED` and runs without a client request. It keeps its id, content, rank, `revision` and `mode`, loses its `turn_id` until it opens a turn, and keeps its `fallback_reason` through delivery. With `FAIL`, it becomes `FAILED`, with the cause in both `reason` and `fallback_reason`; the call itself succeeds.",
    "page": "steering.md"
  },
  {
    "id": "FALLBACK-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `interrupt` MUST treat `fallback` `INTERRUPT` as `QUEUE`, and also interrupt the turn that the steer targeted (STOP-6). With the reason `turn_ended` or `not_permitted`, or when that turn is ending anyway, it interrupts nothing.",
    "page": "steering.md"
  },
  {
    "id": "STOP-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST, on `StopTurn` for the running turn, emit `turn_stopping` atomically and respond without waiting for the work or the queue, with the turn and the messages that the call changed. From then on the turn starts no further step, and it ends with the `reason` of its latest `turn_stopping`.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST, on a stop that is not graceful, abort the model request and the running tools, start no further tool, and emit `turn_ended` when the work has stopped or a bounded timeout has expired. An open step ends `CUT` and keeps its output. Nothing that the model or a tool produces after `turn_ended` is shown.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST, when a stop begins to hold the queue, atomically make every `QUEUED` and `STEERING` message `HELD` with `turn_stopped`, whoever sent it, except context messages. The `STEERING` ones also get the `fallback_reason` `turn_ended`. Messages requeued from that turn are held too, and none of these runs until it is released. It MUST hold nothing for a stop with `queue` `CONTINUE`: waiting steers fall back with `turn_ended`, and the queue continues once the turn has ended.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST hold a later message, in any mode, that names a turn whose stop holds the queue, even long after that turn ended. Any other message sent after the stop runs as usual, once the turn has ended, and releases nothing.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST change nothing for a `StopTurn` that names an ended turn, or is no stronger than the stop in effect. It returns that turn, with `ended` or `stopping` set, and no messages. A stronger stop emits a new `turn_stopping` with the stronger of each part: hard over graceful, and `HOLD` over `CONTINUE`. The `reason` changes only when the stop begins a hold, and then to `STOPPED`.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `interrupt` MUST interrupt a turn as a hard stop with the reason `INTERRUPTED` and `queue` `CONTINUE`. The interrupting message waits in the queue by its group and rank, and runs after `turn_ended`. A turn that is already stopping is changed only as STOP-5 specifies.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `graceful_stop` MUST let the open step finish on a graceful stop: the model's stream runs to its end, its tools run to their real results, and its approvals can still be answered. Then the turn ends. With no step open, it ends as on a hard stop.",
    "page": "stopping.md"
  },
  {
    "id": "STOP-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host that limits a turn's steps MUST end a turn that has more to do after the last one with `LIMIT`, and continue with the queue. Abandoned steps don't count, and a turn that finishes in its last step is `COMPLETED`.",
    "page": "stopping.md"
  },
  {
    "id": "FAIL-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST end a turn `FAILED`, with a `failure` that has a code and an error message, when its harness or provider fails and a bounded number of retries has not helped. A response that ends prematurely is such a failure, never a completed answer. A turn that was stopping ends with its stop's reason instead. A host need not retry at all.",
    "page": "stopping.md"
  },
  {
    "id": "FAIL-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST, before the `turn_ended` of a failed turn, make every `QUEUED` and `STEERING` message `HELD` with `turn_failed`, so that one error can't fail every waiting message. As with a stop, it also holds a later message that names that turn, and runs any other as usual.",
    "page": "stopping.md"
  },
  {
    "id": "FAIL-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST give the messages that are requeued from a failed turn its `failure`, and make them `FAILED` with `provider_refused` if the provider refused the request or it exceeded the context window, `FAILED` with `queued_message_replay_failed` if the harness could not start, and otherwise `HELD` with `turn_failed`, as after a rate limit or an outage. A message that was already `DELIVERED` stays so.",
    "page": "stopping.md"
  },
  {
    "id": "FAIL-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT let a message open an unbounded number of turns automatically. One that is requeued a bounded number of times from turns that nobody stopped or interrupted becomes `FAILED` with `queued_message_replay_failed`. A release resets the count.",
    "page": "stopping.md"
  },
  {
    "id": "TOOL-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST give every `tool_call` exactly one `tool_result`, after it and before its step ends, however the step ends. The outcome is accurate, and a tool that finished keeps its real result, with its output unchanged.",
    "page": "stopping.md"
  },
  {
    "id": "TOOL-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST run each tool call at most once, through every retry, steer, stop and crash, and report it with one `tool_call`. With `resumes_turns` or `reports_steps` it MUST store that before the tool runs; a harness with neither may be unable to pause.",
    "page": "stopping.md"
  },
  {
    "id": "TOOL-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST keep every model request well formed, whatever was cut, stopped or lost before it: each tool call in it is followed by exactly one result, ahead of any later user message, and no result lacks its call.",
    "page": "stopping.md"
  },
  {
    "id": "TOOL-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `approvals` MUST NOT run a call that has an `approval_requested` until `AnswerApproval` approves it. The first answer wins and is emitted as `approval_resolved`; any later one changes nothing, and returns the first answer. A denied call gets the result `DENIED`, the turn continues, and the model is given the `note` within it. With `reports_steps`, the note is in that result. An approval's `call` has the arguments of the model's call, and a name that identifies the same tool: a harness may change only the name's prefix or suffix, such as a server's name.",
    "page": "stopping.md"
  },
  {
    "id": "TOOL-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host with `approvals` MUST NOT let a message answer or close an approval, whatever its text or `timing`, unless it interrupts the turn. Steers wait behind the approval, and are kept. It MUST close an open approval with `cancelled` set when its turn is stopped hard, is interrupted or ends, and give the call the result `SKIPPED`. A later answer gets that cancellation, and runs nothing.",
    "page": "stopping.md"
  },
  {
    "id": "STREAM-1",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST send on `StreamSessions`, for each session, every event after its cursor, once and in order, first the stored ones and then each new one as it is stored. Every frame but an `error` has the `session_id` and a `cursor` that resumes right after it, with no gap and no duplicate.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-2",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST send a first frame without waiting for new events: one for each session of `StreamSessions`, and one for `StreamTurn`. It sets `caught_up` on a frame exactly when it had nothing more for that session or turn, so a reader knows when it has every event.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-3",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST refuse with `cursor_expired` a cursor that this session's log did not issue: a malformed one, another session's, one past the end, one that a restore invalidated (CRASH-10), or one from an earlier log with the same session id. REWIND-3 also expires cursors. It may refuse one whose events it no longer keeps in the same way, but never skips events silently.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-4",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT leave an open stream idle for longer than `heartbeat_interval_ms`. A heartbeat is a frame with no events. On `StreamSessions`, one for any of its sessions applies to all. On `WatchSessions` it is an empty frame.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-5",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST report a session that `StreamSessions` can't stream, at the start or later, in one last frame for that session, with `error` set to the code, reason and error message of the refusal. The other sessions continue, and the stream ends without an error once none is left. An invalid request, a limit, bad credentials and `unavailable` fail the whole call.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-6",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST send on `StreamTurn` by `turn_id` exactly the events after the cursor that carry that `turn_id`, in order, and end the stream without an error after `turn_ended`, or after one empty frame if the cursor is past it. This applies to ended turns too.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-7",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST send on `StreamTurn` by `message_id` the message's own `queue_status` events and the events of the turn that its `turn_id` now names, from that turn's `turn_started` or from the position that the stream has reached, whichever is later. A turn that the message opens after the cursor is sent whole. Events come once and in order. The stream follows the message through a fallback, and ends without an error after the `turn_ended` of the turn that delivers it. It MUST also end the stream, without an error, once it is caught up and the message is `HELD`, `FAILED`, `UNCONFIRMED` or `WITHDRAWN`. Only the current state counts: a hold that has since been released ends nothing.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-8",
    "level": "MUST",
    "subject": "host",
    "text": "A host MUST NOT let a reader affect the work. The turn, the queue and other readers continue when a reader disconnects or stops reading, and when there is none. A slow reader later gets every event, on the same stream or by resuming from its cursor.",
    "page": "streams.md"
  },
  {
    "id": "STREAM-9",
    "level": "SHOULD",
    "subject": "host",
    "text": "A host SHOULD bound the buffer of each reader, and ask proxies not to buffer its streams, with the header `X-Accel-Buffering: no` or `Cache-Control: no-transform`.",
    "page": "streams.md"
  }
];
