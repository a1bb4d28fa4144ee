import {
  type Agent,
  type Capabilities,
  Feature,
  hasFeature,
  MidStreamBehavior,
  Receipt,
  Steering,
} from "@midturn/sdk-client";
import type { ReactNode } from "react";
import type { AgentListState } from "./agents.js";
import { Button } from "./ui/button.js";
import { Dialog } from "./ui/dialog.js";
import { formatSize } from "./ui/format.js";
import { Icon } from "./ui/icon.js";
import { ErrorAlert } from "./ui/status.js";
import { useAction } from "./ui/use-action.js";

const behaviorOptions = [
  {
    name: "steer",
    value: MidStreamBehavior.STEER,
    title: "Steer",
    help: "It joins the running turn.",
  },
  {
    name: "queue",
    value: MidStreamBehavior.QUEUE,
    title: "Queue",
    help: "It waits for a turn of its own.",
  },
] as const;

const steeringDescriptions: Partial<Record<Steering, string>> = {
  [Steering.NATIVE]: "Native: at every step",
  [Steering.EMULATED]: "Emulated: only at tool calls, and it may miss one",
  [Steering.NONE]: "None: a steer is queued instead",
};

const receiptDescriptions: Partial<Record<Receipt, string>> = {
  [Receipt.MODEL_REQUEST]: "The provider accepted a request that contained it",
  [Receipt.HISTORY]: "It is in the agent's history, for the next request",
  [Receipt.INFERRED]: "The agent received it, and the turn completed",
};

const featureDescriptions: Record<Feature, string> = {
  steer_now: "A steer can abort the model's response",
  extends_turns: "A late steer extends the turn",
  reports_steps: "Reports each model request",
  interrupt: "Stop and send",
  graceful_stop: "Stop after the current step",
  approvals: "Tool approvals",
  queue_editing: "Queue editing",
  files: "Attachments",
  durable: "Messages survive a crash",
  resumes_turns: "Turns resume after a crash",
  session_management: "Session management",
  agent_settings: "Agent settings",
  compaction: "Compaction",
  rewind: "Edit and resend, and regenerate",
  history_import: "Imports and forks",
  context_messages: "Context messages",
  collect: "A burst opens one turn",
  message_options: "Options for each message",
  input_requests: "Questions and client tools",
  agent_turns: "The agent can start a turn",
};

/** Shows an agent's capabilities and its `midStreamBehavior` setting. */
export function AgentDialog(props: { agent: Agent; agents: AgentListState; onClose(): void }): ReactNode {
  const { agent, agents, onClose } = props;
  const [runAction, error] = useAction();
  const isOverridden = agent.storedMidStreamBehavior !== MidStreamBehavior.DEFAULT;
  return (
    <Dialog title={`Agent: ${agent.id}`} onClose={onClose}>
      {agent.description && <p className="muted">{agent.description}</p>}
      <fieldset>
        <legend>When you press Enter during a turn</legend>
        <div className="choices">
          {behaviorOptions.map(({ name, value, title, help }) => (
            <label key={name} className={`choice tone-${name === "steer" ? "active" : "waiting"}`}>
              <input
                type="radio"
                name="behavior"
                checked={agent.midStreamBehavior === value}
                onChange={() => runAction(() => agents.update(agent.id, name))}
              />
              <b>{title}</b>
              <span className="small">
                {name === "steer" && agent.capabilities?.steering === Steering.NONE
                  ? "This agent can't be steered, so the message is queued instead."
                  : help}
              </span>
            </label>
          ))}
        </div>
        <div className="row">
          <p className="small grow">
            {isOverridden ? "Chosen here" : "The agent's default"}, for everyone who uses this agent.
          </p>
          <Button
            unavailable={!isOverridden}
            onClick={() => runAction(() => agents.update(agent.id, "default"))}
          >
            Use the default
          </Button>
        </div>
        <ErrorAlert error={error} />
      </fieldset>
      {agent.capabilities && <CapabilityList capabilities={agent.capabilities} />}
    </Dialog>
  );
}

function CapabilityList({ capabilities }: { capabilities: Capabilities }) {
  const { limits, mediaTypes, steerMediaTypes } = capabilities;
  const formatMediaTypes = (types: string[]) => types.join(", ").replace("*/*", "Any") || "None";
  const formatByteLimit = (bytes = 0) => (bytes ? formatSize(bytes) : "any amount");
  const unknownFeatures = capabilities.features.filter(
    (feature) => !Object.hasOwn(featureDescriptions, feature),
  );
  return (
    <section>
      <h3>What it guarantees</h3>
      <dl className="facts">
        <dt>Steering</dt>
        <dd>{steeringDescriptions[capabilities.steering] ?? "Unknown"}</dd>
        <dt>“Delivered” means</dt>
        <dd>{receiptDescriptions[capabilities.receipt] ?? "Unknown"}</dd>
        <dt>Files</dt>
        <dd>{formatMediaTypes(mediaTypes)}</dd>
        <dt>Files in a steer</dt>
        <dd>{formatMediaTypes(steerMediaTypes)}</dd>
        <dt>Limits</dt>
        <dd>
          {formatByteLimit(limits?.maxTextBytes)} of text, {formatByteLimit(limits?.maxFileBytes)} of files,{" "}
          {limits?.maxQueueDepth || "any number"} waiting
        </dd>
      </dl>
      <ul className="features">
        {[...Object.values(Feature), ...(unknownFeatures as Feature[])].map((feature) => {
          const isSupported = hasFeature(capabilities, feature);
          return (
            <li key={feature} className={isSupported ? "tone-done" : "muted"} title={feature}>
              <Icon name={isSupported ? "check" : "close"} />
              <span className="visually-hidden">{isSupported ? "Yes: " : "No: "}</span>
              {unknownFeatures.includes(feature) ? feature : featureDescriptions[feature]}
            </li>
          );
        })}
      </ul>
    </section>
  );
}
