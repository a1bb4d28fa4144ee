/** Thrown to end a case that does not apply to the host, or that cannot run with the current options. */
export class SkipError extends Error {
  override readonly name = "SkipError";
  readonly outcome: "not_applicable" | "not_run";

  constructor(outcome: SkipError["outcome"], reason: string) {
    super(reason);
    this.outcome = outcome;
  }
}
