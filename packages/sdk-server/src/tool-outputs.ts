/** The stored output of a call that a stop aborted. */
export const cancelledToolOutput = "The tool was cancelled while it ran. It may have had some of its effect.";
