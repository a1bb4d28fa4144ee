/** An error that the user can correct, such as an invalid option. It is printed without a stack trace. */
export class UserError extends Error {
  override readonly name = "UserError";
  /** A shell command that fixes the error. It is printed on its own line with no prefix, so that it can be copied. */
  readonly command: string | undefined;

  constructor(message: string, { command }: { command?: string } = {}) {
    super(message);
    this.command = command;
  }
}
