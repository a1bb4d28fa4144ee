/** One requirement of the specification. */
export interface Requirement {
  /** The requirement id, such as `STEER-5`. */
  readonly id: string;
  readonly level: "MUST" | "SHOULD";
  /** The implementation that must satisfy the requirement. */
  readonly subject: "host" | "client";
  /** The requirement on one line, with identifiers in backticks. */
  readonly text: string;
  /** Its file in `docs/spec`, such as `steering.md`. */
  readonly page: string;
}
