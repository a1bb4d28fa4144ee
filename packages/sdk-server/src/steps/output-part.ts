import type { Report } from "../harness.js";

/** A source, a file or named JSON data. It is stored with the step for clients, and is not sent to the model. */
export type OutputPart = Extract<Report, { type: "source" | "file" | "data" }>;

/** Returns the web pages that a raw Anthropic, Responses or Chat Completions stream event cites. */
export function readEventSources(event: unknown): OutputPart[] {
  const { annotation, delta, choices } = Object(event);
  return [annotation, delta?.citation, choices?.[0]?.delta?.annotations].flat().flatMap((citation) => {
    const { url, title } = Object(citation?.url_citation ?? citation);
    if (typeof url !== "string") return [];
    return { type: "source", id: url, url, title: typeof title === "string" ? title : undefined } as const;
  });
}
