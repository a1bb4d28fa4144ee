/** Returns a handler that records a steer's error response. It rethrows any other error, such as a process exit. */
export function createRejectionHandler(journal, text) {
  return (error) => {
    if (typeof error.code !== "number") throw error;
    journal.steerStatuses.set(text, `rejected with error ${error.code}`);
  };
}
