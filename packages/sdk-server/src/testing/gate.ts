/** Creates a promise that the test resolves or rejects. */
export function createGate() {
  const { promise: opened, resolve: open, reject: fail } = Promise.withResolvers();
  return { opened, open, fail };
}
