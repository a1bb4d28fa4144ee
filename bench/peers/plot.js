import { formatNumber } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { workloads } from "./workloads.js";

const [width, barsX, barsWidth, lineHeight] = [720, 140, 480, 22];

/** Renders an SVG with a bar for each median and a line from the minimum to the maximum sample. */
export function renderPlot(results, systemNames) {
  const shapes = [];
  let y = 0;
  for (const { key, unit, figures } of results) {
    y += lineHeight * 1.5;
    const betterDirection = workloads[key].lowerIsBetter ? "lower" : "higher";
    shapes.push(
      `<text x="12" y="${y}"><tspan font-weight="bold">${key}</tspan>, ${unit} (${betterDirection} is better)</text>`,
    );
    const toX = (value) =>
      Math.round(barsX + (value / Math.max(...Object.values(figures).flat())) * barsWidth);
    for (const name of systemNames.filter((name) => figures[name])) {
      y += lineHeight;
      const samples = figures[name];
      const [minX, medianX, maxX] = [Math.min(...samples), computeMedian(samples), Math.max(...samples)].map(
        toX,
      );
      const color = name === "midturn" ? "#2563eb" : "#a8b1bd";
      shapes.push(
        `<text x="${barsX - 8}" y="${y}" text-anchor="end">${name}</text>`,
        `<rect x="${barsX}" y="${y - 13}" width="${Math.max(1, medianX - barsX)}" height="16" fill="${color}"/>`,
        `<path d="M${minX} ${y - 5}H${maxX}" stroke="#1f2328"/>`,
        `<text x="${maxX + 6}" y="${y}">${formatNumber(computeMedian(samples))}</text>`,
      );
    }
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y + lineHeight}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Midturn compared with its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
${shapes.join("\n")}
</svg>
`;
}
