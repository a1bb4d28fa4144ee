import { textOf } from "@midturn/sdk-client";

/** Creates a harness that answers with short Markdown. For the message `stream`, it calls `onStream` instead. */
export function createMarkdownHarness(onStream) {
  return {
    async run({ input, emit }) {
      const inputText = textOf(input[0]);
      if (inputText === "stream") return onStream((text) => emit({ type: "text", text }));
      return emit({
        type: "text",
        text: `On **${inputText}**, with \`code\`:\n\n- one point\n- another\n\nThat is all.`,
      });
    },
  };
}

/** Creates a session with 5,001 transcript entries: a message, a step and a turn end for each of 1,667 turns. */
export async function createLongSession(client) {
  const session = await client.createSession({ id: "long" });
  for (let turnNumber = 1; turnNumber <= 1_667; turnNumber++) {
    const message = session.send(`Question ${turnNumber}`, { mode: "queue" });
    if (turnNumber % 500 === 0 || turnNumber === 1_667) await message.answer();
  }
}

/** Scrolls up in steps until the first entry is rendered. */
export function scrollToStart(page) {
  return page.locator(".transcript").evaluate(async (scrollContainer) => {
    while (scrollContainer.querySelector(".earlier")) {
      scrollContainer.scrollTop = Math.max(0, Math.min(scrollContainer.scrollTop - 50, 300));
      if (scrollContainer.scrollTop === 0) scrollContainer.querySelector(".earlier").click();
      await new Promise(requestAnimationFrame);
    }
  });
}
