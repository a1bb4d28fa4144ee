import type { InputRequest, SessionHandle } from "@midturn/sdk-client";
import {
  buildInputValue,
  describeInputRequest,
  getInputFields,
  type InputField,
  parseFieldText,
} from "@midturn/sdk-client/labels";
import type { ReactNode } from "react";
import { Button } from "../ui/button.js";
import { focusComposer } from "../ui/focus.js";
import { PlainText } from "../ui/plain-text.js";
import { ErrorAlert } from "../ui/status.js";
import { useAction } from "../ui/use-action.js";
import { ToolArguments } from "./arguments.js";

/** Renders an open input request as a form. A message from the composer does not answer the request. */
export function InputRequestCard({
  request,
  session,
}: {
  request: InputRequest;
  session: SessionHandle;
}): ReactNode {
  const [runAction, error] = useAction();
  const fields = getInputFields(request);

  async function submitAnswer(formData: FormData) {
    const values = fields.map((field, index) => readField(field, formData.getAll(`${index}`) as string[]));
    await session.answerInput(request.id, buildInputValue(fields, values));
    focusComposer();
  }

  return (
    <form
      className="approval input-request tone-attention"
      aria-label="Input request"
      onSubmit={(event) => {
        event.preventDefault();
        const formData = new FormData(event.currentTarget);
        runAction(() => submitAnswer(formData));
      }}
    >
      <p className="verbatim" dir="auto">
        <PlainText text={describeInputRequest(request)} />
      </p>
      {!request.prompt && <ToolArguments json={request.call?.arguments ?? ""} />}
      {[...fields.entries()].map(([index, field]) => (
        <InputFieldControl key={index} name={`${index}`} field={field} />
      ))}
      <div className="row">
        <span className="grow" />
        <Button
          variant="outline"
          onClick={() => runAction(() => session.declineInput(request.id).then(focusComposer))}
        >
          Decline
        </Button>
        <Button type="submit" className="tone-active" variant="solid" icon="check">
          Answer
        </Button>
      </div>
      <ErrorAlert error={error} />
    </form>
  );
}

function InputFieldControl({ name, field }: { name: string; field: InputField }) {
  const { type, choices, description, defaultValue } = field;
  const label = `${field.label || "Answer"}${type === "json" ? " (JSON)" : ""}`;
  return (
    <fieldset>
      <legend>{label}</legend>
      {description && <p className="small">{description}</p>}
      {choices.length === 0 && (
        <input name={name} aria-label={label} placeholder={JSON.stringify(defaultValue)} />
      )}
      {[...choices.entries()].map(([index, choice]) => (
        <label key={index} className="row">
          <input
            type={type === "choice" ? "radio" : "checkbox"}
            name={name}
            value={index}
            defaultChecked={[defaultValue].flat().includes(choice.value)}
          />
          {choice.label}
        </label>
      ))}
    </fieldset>
  );
}

/** Returns a field's value. `entries` has the typed text, or the indexes of the selected choices. */
function readField(field: InputField, entries: string[]): unknown {
  if (field.choices.length === 0) return parseFieldText(field, entries[0] ?? "");
  const values = entries.map((index) => field.choices[Number(index)]?.value);
  if (field.type === "choice") return values.length > 0 ? values[0] : parseFieldText(field, "");
  return values.length > 0 || field.isRequired || field.defaultValue !== undefined ? values : undefined;
}
