import { createHash } from "node:crypto";

/** Creates a deterministic random number generator. `fork` returns an independent one. */
export function createRandom(seed) {
  let drawCount = 0;
  const drawFraction = () =>
    createHash("sha256").update(`${seed} ${drawCount++}`).digest().readUInt32BE() / 2 ** 32;
  const drawInteger = (min, max) => min + Math.floor(drawFraction() * (max - min + 1));
  return {
    drawInteger,
    drawBoolean: (probability) => drawFraction() < probability,
    pickItem: (items) => items[drawInteger(0, items.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => [drawFraction(), item])
        .sort(([left], [right]) => left - right)
        .map(([, item]) => item),
    fork: (name) => createRandom(`${seed}/${name}`),
  };
}
