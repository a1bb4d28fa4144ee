import {
  type Agent,
  Feature,
  hasFeature,
  type SessionHandle,
  type SessionSnapshot,
} from "@midturn/sdk-client";
import { describeSend, type SendContext } from "@midturn/sdk-client/labels";
import { type Composer, useComposer } from "@midturn/sdk-client/react";
import { type ReactNode, useEffect, useRef } from "react";
import { KeyboardShortcut, sendModes } from "./modes.js";
import { Queue } from "./queue/queue.js";
import { Button } from "./ui/button.js";
import { FileChips } from "./ui/files.js";
import { focusComposer } from "./ui/focus.js";
import { capitalize } from "./ui/format.js";
import { ErrorAlert, Status } from "./ui/status.js";
import { isDemoAgent } from "./welcome.js";

interface ComposerPanelProps {
  session: SessionHandle;
  view: SessionSnapshot;
  agent: Agent | undefined;
}

/** The queue and the composer. The draft state is here, so that typing does not re-render the transcript. */
export function ComposerPanel({ session, view, agent }: ComposerPanelProps): ReactNode {
  const composer = useComposer(session);

  const fileInput = useRef<HTMLInputElement>(null);
  const { capabilities, turn } = view;
  const mediaTypes = composer.files.map(({ mediaType }) => mediaType);
  const context = { ...view, behavior: agent?.midStreamBehavior, mediaTypes, options: composer.options };
  const enterLabel = describeSend(context);
  const supportsFeature = (feature: Feature) =>
    capabilities !== undefined && hasFeature(capabilities, feature);

  useEffect(focusComposer, []);

  const busyPlaceholder = isDemoAgent(agent)
    ? "Try “skip the closed ones”"
    : "Keep typing: the agent is working";
  return (
    <div className="dock">
      <Queue session={session} view={view} composer={composer} />
      <ErrorAlert error={composer.error} />
      <form
        className={`composer tone-${enterLabel.tone}`}
        aria-label="New message"
        onClickCapture={focusComposer}
        onSubmit={(event) => {
          event.preventDefault();
          void composer.send();
        }}
        onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
        onDrop={(event) => {
          if (event.dataTransfer.files.length === 0) return;
          event.preventDefault();
          void composer.attach(event.dataTransfer.files);
        }}
      >
        <FileChips files={composer.files} onRemove={({ id }) => composer.detach(id)} />
        <textarea
          {...composer.inputProps}
          id="message-box"
          aria-label="Message"
          aria-describedby="enter-hint"
          placeholder={turn ? busyPlaceholder : "Message the agent"}
          enterKeyHint="send"
          dir="auto"
          rows={1}
        />
        <div className="row">
          {supportsFeature(Feature.FILES) && (
            <Button icon="attach" label="Attach files" onClick={() => fileInput.current?.click()} />
          )}
          <input
            ref={fileInput}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              void composer.attach(target.files ?? []);
              target.value = "";
            }}
          />
          <p id="enter-hint" className="grow">
            <Status status={{ ...enterLabel, label: `Enter will ${enterLabel.label}` }} />
          </p>
          {turn && (
            <Button
              variant="outline"
              icon="stop"
              aria-keyshortcuts="Escape"
              title="Stop, and hold the waiting messages (Esc in an empty input)"
              onClick={() => composer.stop()}
            >
              Stop
            </Button>
          )}
          <Button
            type="submit"
            variant="solid"
            icon={iconsByEffect[enterLabel.effect]}
            unavailable={composer.isBlank}
          >
            {capitalize(enterLabel.label)}
          </Button>
        </div>
      </form>
      <div className="send-modes" onClickCapture={focusComposer}>
        {turn && <SendModeButtons composer={composer} context={context} />}
        {turn && !turn.stopping && supportsFeature(Feature.GRACEFUL_STOP) && (
          <Button title="Let this step finish, then stop" onClick={() => composer.stop({ graceful: true })}>
            Stop after this step
          </Button>
        )}
      </div>
    </div>
  );
}

const iconsByEffect = {
  send: "up",
  queue: "queue",
  steer: "steer",
  steer_now: "steer",
  interrupt: "interrupt",
  refused: "alert",
} as const;

/** Buttons for the supported send modes other than the one that Enter uses. */
function SendModeButtons(props: { composer: Composer; context: SendContext }) {
  const { composer, context } = props;
  const enterEffect = describeSend(context).effect;
  const steerNowLabel = describeSend(context, "steer_now");
  return (
    <>
      {sendModes.map(({ mode, title, keys }) => {
        const { effect, detail } = describeSend(context, mode);
        if (effect !== mode || effect === enterEffect) return null;
        return (
          <Button
            key={mode}
            title={capitalize(detail)}
            aria-keyshortcuts={keys}
            unavailable={composer.isBlank}
            onClick={() => composer.send({ mode })}
          >
            {title} <KeyboardShortcut keys={keys} />
          </Button>
        );
      })}
      {steerNowLabel.effect === "steer_now" && (
        <Button
          title={capitalize(steerNowLabel.detail)}
          unavailable={composer.isBlank}
          onClick={() => composer.send({ mode: "steer", timing: "now" })}
        >
          Cut in now
        </Button>
      )}
    </>
  );
}
