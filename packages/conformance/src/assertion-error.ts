/** A failed assertion in a conformance case: the host or client under test violated a requirement. */
export class CaseAssertionError extends Error {
  override readonly name: string = "CaseAssertionError";
  /** The required behavior. */
  readonly expected: string;
  /** The observed behavior. */
  readonly actual: string;
  /** The ids of the violated requirements. `undefined` means the requirements that the case covers. */
  readonly requirements: readonly string[] | undefined;

  constructor(expected: string, actual: string, requirements?: readonly string[]) {
    super(`Expected: ${expected}\nActual: ${actual}`);
    this.expected = expected;
    this.actual = actual;
    this.requirements = requirements;
  }
}

/** A required event did not occur before the timeout. */
export class CaseTimeoutError extends CaseAssertionError {
  override readonly name = "CaseTimeoutError";
}
