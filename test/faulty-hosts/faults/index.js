import calls from "./calls.js";
import control from "./control.js";
import conversation from "./conversation.js";
import crashes from "./crashes.js";
import delivery from "./delivery.js";
import messageModes from "./message-modes.js";
import output from "./output.js";
import restores from "./restores.js";
import streams from "./streams.js";
import toolEvents from "./tool-events.js";

export const faults = [
  ...calls,
  ...streams,
  ...delivery,
  ...control,
  ...output,
  ...crashes,
  ...restores,
  ...conversation,
  ...messageModes,
  ...toolEvents,
];
