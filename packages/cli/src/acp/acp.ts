import { Readable, Writable } from "node:stream";
import {
  type AgentApp,
  type AgentContext,
  agent,
  type ContentBlock,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import {
  type Capabilities,
  type Client,
  Feature,
  hasFeature,
  type MidturnError,
  matchesMediaType,
  RefusalReason,
  Steering,
} from "@midturn/sdk-client";
import { z } from "zod";
import { type ConnectOptions, connectToHost } from "../terminal/connect.js";
import { printDiagnostic } from "../terminal/exit.js";
import { version } from "../version.js";
import { AcpSession } from "./acp-session.js";

/** The options of `midturn acp`. */
export interface AcpOptions extends Omit<ConnectOptions, "retryFor"> {
  /** The agent id for new sessions. @defaultValue the host's first agent */
  readonly agent?: string;
}

const steeringRequestSchema = z.object({
  sessionId: z.string(),
  prompt: z.array(z.looseObject({ type: z.string() })),
  _meta: z.object({ steering: z.object({ idleBehavior: z.string().optional() }).optional() }).nullish(),
});

/** Runs `midturn acp` until standard input closes. Running turns continue on the host. */
export async function runAcp(options: AcpOptions): Promise<void> {
  const client = await connectToHost({ ...options, retryFor: 30 });
  const capabilities = await client.getCapabilities({ agentId: options.agent });
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  const stream = ndJsonStream(Writable.toWeb(process.stdout), input);
  await createAcpAgent(client, options.agent, capabilities).connect(stream).closed;
}

function createAcpAgent(client: Client, agentId: string | undefined, capabilities: Capabilities): AgentApp {
  const sessions = new Map<string, AcpSession>();
  let supportsForms = false;

  async function openSession(sessionId: string, connection: AgentContext, mcpServerCount: number) {
    if (mcpServerCount > 0)
      printDiagnostic("The editor's MCP servers are not used: the host's config selects the tools.");
    sessions.get(sessionId)?.relay.close();
    const session = await AcpSession.open(client.session(sessionId), { connection, supportsForms });
    sessions.set(sessionId, session);
    return { configOptions: session.getConfigOptions() };
  }

  function getSession(sessionId: string): AcpSession {
    const session = sessions.get(sessionId);
    if (!session) throw RequestError.sessionNotFound(sessionId);
    return session;
  }

  return agent({ name: "midturn" })
    .onRequest("initialize", ({ params }) => {
      supportsForms = Boolean(params.clientCapabilities?.elicitation?.form);
      const acceptsType = (mediaType: string) => matchesMediaType(capabilities.mediaTypes, mediaType);
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: "midturn", version },
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: {
            image: acceptsType("image/png"),
            audio: acceptsType("audio/wav"),
            embeddedContext: acceptsType("text/plain"),
          },
          sessionCapabilities: {
            list: hasFeature(capabilities, Feature.SESSION_MANAGEMENT) ? {} : undefined,
          },
        },
        _meta: { steering: { supported: capabilities.steering !== Steering.NONE } },
      };
    })
    .onRequest("session/new", ({ params, client: connection }) =>
      mapErrors(async () => {
        const { id: sessionId } = await client.createSession({ agentId, metadata: { cwd: params.cwd } });
        return { sessionId, ...(await openSession(sessionId, connection, params.mcpServers.length)) };
      }),
    )
    .onRequest("session/load", ({ params, client: connection }) =>
      mapErrors(() => openSession(params.sessionId, connection, params.mcpServers.length)),
    )
    .onRequest("session/list", ({ params: { cwd, cursor } }) =>
      mapErrors(async () => {
        const page = await client.listSessions({ pageToken: cursor ?? undefined });
        const sessionInfos = page.sessions.map(({ id, metadata, updateTime }) => ({
          sessionId: id,
          // A session without `cwd` metadata, which another client created, matches every `cwd` filter.
          cwd: metadata.cwd ?? cwd ?? process.cwd(),
          title: metadata.title,
          updatedAt: new Date(updateTime).toISOString(),
        }));
        return {
          sessions: sessionInfos.filter((info) => !cwd || info.cwd === cwd),
          nextCursor: page.nextPageToken || undefined,
        };
      }),
    )
    .onRequest("session/set_config_option", ({ params }) => {
      const session = getSession(params.sessionId);
      session.setConfigOption(params.configId, params.value);
      return { configOptions: session.getConfigOptions() };
    })
    .onRequest("session/prompt", ({ params }) =>
      mapErrors(async () => ({ stopReason: await getSession(params.sessionId).sendPrompt(params.prompt) })),
    )
    .onRequest("_session/steering", steeringRequestSchema, ({ params: { sessionId, prompt, _meta } }) =>
      mapErrors(async () => {
        const requiresTurn = _meta?.steering?.idleBehavior === "promptRequired";
        return { outcome: await getSession(sessionId).sendSteer(prompt as ContentBlock[], requiresTurn) };
      }),
    )
    .onNotification("session/cancel", ({ params }) =>
      sessions
        .get(params.sessionId)
        ?.cancel()
        .catch((error) => printDiagnostic(`Could not cancel: ${error.message}`)),
    );
}

/** Converts the client's errors to JSON-RPC errors that keep their message and reason. */
async function mapErrors<Result>(handleRequest: () => Promise<Result>): Promise<Result> {
  try {
    return await handleRequest();
  } catch (cause) {
    if (cause instanceof RequestError) throw cause;
    const { message, reason } = cause as MidturnError;
    const isMissing = reason === RefusalReason.SESSION_NOT_FOUND || reason === RefusalReason.SESSION_DELETED;
    const { code } = isMissing ? RequestError.resourceNotFound() : RequestError.internalError();
    throw new RequestError(code, message, { reason });
  }
}
