/** The title and introduction of each generated page. */
export const introductions = {
  "wire.md": `# The wire

Every call, message and enum of \`midturn.v1\`, from the comments in [the \`.proto\` files](../../proto/midturn/v1).
[The specification](../spec/README.md) has the behaviour, and [Calls](../spec/calls.md) the transport and errors.

Fields have their JSON names, and a response omits those with their default value. Bytes are base64. The examples are
recorded from a real host, with constants in place of timestamps and random ids.`,
  "worker.md": `# The worker wire

The calls and messages of \`midturn.worker.v1\`, with which a [worker](../harnesses/worker.md) or a
[container](../harnesses/container.md) runs turns in another process. They come from the comments in
[its \`.proto\` files](../../proto/midturn/worker/v1), and have the same notation as [The wire](wire.md).`,
  "sdk.md": `# The SDKs

Every export of the TypeScript packages, from its doc comment. To begin, read [The client](../client.md),
[Embedding](../embedding.md) or [Put your harness behind Midturn](../write-a-harness.md).`,
  "requirements.md": `# Requirements

Each requirement of [the specification](../spec/README.md), with [the cases](cases.md) that check it. The suite also
checks [invariants](../certify-cases.md) on the whole trace of every case for a host.`,
  "cases.md": `# Cases

Each case of [the host suite](../certify.md) and [the client suite](../certify-client.md), with the
[requirements](requirements.md) that it checks and its preconditions. Pass its name to \`--select\` to run it.`,
  "config.md": `# Config fields

Every field of [the config file](../serve.md#the-config-file), from the schema that validates it.`,
  "commands.md": `# Commands

Every \`midturn\` command and option. \`midturn help COMMAND\` prints the same text.`,
};
