import { Fragment, type ReactNode } from "react";
import { PreformattedText } from "../ui/disclosure.js";

const MAX_FIELDS = 50;

/** Renders a tool call's arguments by field if parsing is lossless, and as raw JSON otherwise. */
export function ToolArguments({ json }: { json: string }): ReactNode {
  const fields = parseFields(json);
  if (fields.length === 0 || fields.length > MAX_FIELDS) return <PreformattedText text={json} />;
  return (
    <dl className="arguments">
      {fields.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>
            <PreformattedText text={typeof value === "string" ? value : JSON.stringify(value, null, 2)} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

function parseFields(json: string): [string, unknown][] {
  try {
    const value = JSON.parse(json);
    // Parsing can round a number or drop a duplicate key, and the user must approve the exact arguments.
    const isLossless = JSON.stringify(value).replace(/\s/g, "") === json.replace(/\s/g, "");
    return isLossless && json.trimStart().startsWith("{") ? Object.entries(value) : [];
  } catch {
    return [];
  }
}
