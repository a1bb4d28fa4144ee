export {
  findInputRequest,
  getOpeningMessages,
  isWaitingForUser,
  parseCallArguments,
  selectOptions,
} from "./inspect.js";
export { resendMessage } from "./resend.js";
export {
  findSession,
  loadDataUrl,
  loadPages,
  openSession,
  waitForSnapshot,
  watchSnapshots,
} from "./session-access.js";
export { getToolCallId } from "./step-tracker.js";
export type { StepUpdate, Update } from "./update.js";
export { createUpdateTracker } from "./update-tracker.js";
