import { program } from "./program.js";
import { UserError } from "./user-error.js";

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(error.message.replace(/^/gm, "midturn: "));
  if (error.command) console.error(error.command);
  process.exitCode = 1;
}
