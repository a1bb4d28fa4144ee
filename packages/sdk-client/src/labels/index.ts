export {
  buildInputValue,
  getInputFields,
  hasNumberedChoices,
  type InputChoice,
  type InputField,
  parseFieldText,
} from "./input-form.js";
export {
  describeInputRequest,
  describeProgress,
  describeSource,
  describeUsage,
  describeWarning,
  findPreviousEntry,
  isTruncated,
} from "./output-labels.js";
export { describeSend, type SendChoice, type SendContext, type SendLabel } from "./send-labels.js";
export {
  describeMessage,
  describeOutboxEntry,
  describeReason,
  describeToolOutcome,
  describeTurn,
  describeTurnEnd,
  type StatusLabel,
  type Tone,
} from "./status-labels.js";
