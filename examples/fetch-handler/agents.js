// All processes use the same agents. The web process reads only their capabilities.
const echo = {
  async run(turn) {
    const texts = turn.input.flatMap(({ content }) => content).map(({ part }) => part.value);
    await turn.emit({ type: "text", text: `Process ${process.pid} received: ${texts.join(" ")}` });
  },
};

export const agents = { echo: { harness: echo } };
