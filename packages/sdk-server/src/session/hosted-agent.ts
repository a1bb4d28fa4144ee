import { create } from "@bufbuild/protobuf";
import {
  type Agent,
  AgentSchema,
  type Capabilities,
  CapabilitiesSchema,
  type Feature,
  MidStreamBehavior,
  Receipt,
  Steering,
  SteerPlacement,
} from "@midturn/protocol";
import type { HarnessCapabilities } from "../harness.js";
import type { HostLimits } from "../limits.js";
import { type Behavior, resolveMidStreamBehavior } from "../rules/mid-stream-behavior.js";
import type { AgentRules } from "../rules/state.js";

/** An agent without its harness. Hosts advertise these to each other as JSON. */
export interface AgentProfile {
  readonly description?: string | undefined;
  readonly midStreamBehavior?: Behavior | undefined;
  readonly maxSteps?: number | undefined;
  readonly collectDebounceMs?: number | undefined;
  readonly capabilities?: HarnessCapabilities | undefined;
  readonly startsLate?: boolean | undefined;
}

/** The host settings that are included in every agent's capabilities. */
export interface HostCapabilitySettings {
  readonly store: { readonly durable: boolean };
  readonly limits: HostLimits;
  readonly heartbeatMs: number;
  readonly version?: string | undefined;
}

/** The capabilities and settings of an agent on this host or on a peer. */
export class HostedAgent implements AgentRules {
  readonly capabilities: Capabilities;
  readonly maxSteps: number;
  readonly startsLate: boolean | undefined;

  constructor(
    readonly id: string,
    readonly profile: AgentProfile,
    hostSettings: HostCapabilitySettings,
    /** The settings that `UpdateAgent` stored, by agent id. */
    private readonly storedBehaviors: ReadonlyMap<string, Behavior>,
  ) {
    this.startsLate = profile.startsLate;
    this.capabilities = buildCapabilities(profile, hostSettings);
    const reportsSteps = this.capabilities.features.includes("reports_steps");
    this.maxSteps = reportsSteps ? (profile.maxSteps ?? 50) : Infinity;
  }

  get midStreamBehavior(): Behavior {
    return resolveMidStreamBehavior({
      stored: this.storedBehaviors.get(this.id),
      configured: this.profile.midStreamBehavior,
      steering: this.capabilities.steering,
    });
  }

  /** Returns the agent's wire representation. */
  toWireAgent(): Agent {
    const wireValues = { queue: MidStreamBehavior.QUEUE, steer: MidStreamBehavior.STEER };
    const stored = this.storedBehaviors.get(this.id);
    return create(AgentSchema, {
      id: this.id,
      description: this.profile.description,
      capabilities: this.capabilities,
      midStreamBehavior: wireValues[this.midStreamBehavior],
      storedMidStreamBehavior: stored ? wireValues[stored] : MidStreamBehavior.DEFAULT,
    });
  }
}

function buildCapabilities(
  { capabilities: declared = {}, collectDebounceMs }: AgentProfile,
  host: HostCapabilitySettings,
): Capabilities {
  const { steering = Steering.NONE, features = [], mediaTypes = [], steerMediaTypes = mediaTypes } = declared;
  const { receipt = Receipt.INFERRED } = declared;
  if (features.includes("resumes_turns") && receipt === Receipt.INFERRED) {
    throw new TypeError(
      'A harness with the feature "resumes_turns" must declare a receipt other than INFERRED, or a resumed turn would duplicate its input.',
    );
  }
  const options = Object.entries(declared.options ?? {}).map(([name, { choices, description }]) => {
    if (choices.length === 0)
      throw new TypeError(`The harness option ${JSON.stringify(name)} must have at least one choice.`);
    return { name, description, choices: [...choices] };
  });
  const supportsSteering = steering !== Steering.NONE;
  const hostFeatures: Partial<Record<Feature, boolean>> = {
    interrupt: true,
    graceful_stop: features.includes("reports_steps"),
    queue_editing: true,
    files: mediaTypes.length > 0,
    durable: host.store.durable,
    session_management: true,
    agent_settings: true,
    collect: true,
    message_options: options.length > 0,
  };
  return create(CapabilitiesSchema, {
    steering,
    steerPlacement: supportsSteering
      ? (declared.steerPlacement ?? SteerPlacement.HARNESS_DEFINED)
      : undefined,
    receipt,
    features: [...features, ...Object.keys(hostFeatures).filter((name) => hostFeatures[name as Feature])],
    mediaTypes: [...mediaTypes],
    steerMediaTypes: supportsSteering ? [...steerMediaTypes] : [],
    limits: host.limits,
    heartbeatIntervalMs: host.heartbeatMs,
    hostVersion: host.version,
    options,
    collectDebounceMs,
  });
}
