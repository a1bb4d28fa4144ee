import { createClient } from "@midturn/sdk-client";

const client = createClient({ url: process.argv[2], token: process.env.MIDTURN_TOKEN });
const session = await client.createSession();
for await (const text of session.send("hello").text()) process.stdout.write(text);

// @ts-expect-error: this invalid `mode` compiles only if the package's type declarations are missing.
export const sendWithInvalidMode = () => session.send("hello", { mode: "shout" });
