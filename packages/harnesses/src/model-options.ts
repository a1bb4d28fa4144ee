/** The model of an agent that an adapter creates. */
export interface ModelOptions {
  readonly provider: "anthropic" | "openai" | "openai-compatible";
  readonly id: string;
  /** Ends in `/v1` for most servers, including Anthropic's. @defaultValue the provider's public endpoint */
  readonly baseUrl?: string | undefined;
  /** @defaultValue none, which only an OpenAI-compatible server may accept */
  readonly apiKey?: string | undefined;
  readonly maxOutputTokens?: number | undefined;
  readonly temperature?: number | undefined;
  readonly reasoning?: "none" | "minimal" | "low" | "medium" | "high" | undefined;
}

/** Options for an agent that has only a model and instructions. */
export interface PlainAgentOptions {
  readonly model: ModelOptions;
  /** The system prompt. @defaultValue none */
  readonly instructions?: string | undefined;
}

/**
 * Returns the base URL and API key for a provider's client library. Anthropic's appends `/v1` itself. Without a
 * key, OpenAI's would send `OPENAI_API_KEY` to a third-party server.
 */
export function resolveConnection({ provider, baseUrl, apiKey }: ModelOptions): {
  baseUrl: string;
  apiKey: string;
} {
  const customUrl = provider === "anthropic" ? baseUrl?.replace(/\/v1\/?$/, "") : baseUrl;
  const defaultUrl = provider === "anthropic" ? "https://api.anthropic.com" : "https://api.openai.com/v1";
  return { baseUrl: customUrl ?? defaultUrl, apiKey: apiKey ?? "none" };
}
