import { type ReactNode, useState } from "react";
import { Icon } from "./icon.js";
import { PlainText } from "./plain-text.js";

interface DisclosureProps {
  className: string;
  summary: ReactNode;
  children: ReactNode;
}

/** A `details` element that renders `children` only while it is open. */
export function Disclosure({ className, summary, children }: DisclosureProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className={className} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        {summary}
      </summary>
      {isOpen && <div className="disclosure-content">{children}</div>}
    </details>
  );
}

/** Preformatted text in a scrollable container. */
export function PreformattedText({ text }: { text: string }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <pre className="verbatim" tabIndex={0}>
      <PlainText text={text} />
    </pre>
  );
}
