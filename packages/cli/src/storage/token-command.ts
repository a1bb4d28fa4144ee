import { Command } from "commander";
import { UserError } from "../user-error.js";
import { findNearestDataDirectory } from "./data-directory.js";
import { createDataOption } from "./store-options.js";
import { getEnvironmentToken, getTokenPath, readStoredToken } from "./token.js";

/** Creates the `midturn token` command. */
export function createTokenCommand(): Command {
  return new Command("token")
    .description("Print the bearer token: MIDTURN_TOKEN, or else the one in the data directory.")
    .addOption(createDataOption())
    .action(({ data = findNearestDataDirectory() }: { data?: string }) => {
      const token = getEnvironmentToken() ?? readStoredToken(data);
      if (token === undefined) {
        throw new UserError(
          `There is no token in ${getTokenPath(data)}. Run "midturn serve" in this directory first, or pass the host's --data.`,
        );
      }
      console.log(token);
    });
}
