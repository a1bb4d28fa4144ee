import { textOf } from "@midturn/protocol";
import { bearerToken, createHost, type Harness, listen, openSqliteStore } from "@midturn/sdk-server";

const echo: Harness = {
  async run(turn) {
    for (const message of turn.input) await turn.emit({ type: "text", text: `You said: ${textOf(message)}` });
  },
};

const host = await createHost({
  agents: { echo: { harness: echo } },
  store: openSqliteStore("midturn.db"),
  authenticate: bearerToken(process.env.MIDTURN_TOKEN ?? ""),
});
const { url } = await listen(host, { port: 0 });
console.log(`midturn listening on ${url}`);

// @ts-expect-error: this invalid `run` compiles only if the package's type declarations are missing.
export const invalidUsage: Harness = { run: "echo" };
