import { Component, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { PlainText } from "../ui/plain-text.js";
import { isExpensiveToParse, splitBlocks } from "./blocks.js";

const MAX_SPLITTABLE_LENGTH = 200_000;
const plugins = [remarkGfm];

const components: Components = {
  a: ({ href, children }) => <Link href={href}>{children}</Link>,
  // Loading an image would leak any data that the model put in its URL.
  img: ({ src, alt }) => <Link href={src}>[image{alt && `: ${alt}`}]</Link>,
  // The page already has an `h1`.
  h1: "h2",
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
  pre: ({ children }) => <pre tabIndex={0}>{children}</pre>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** Renders model output as React elements, with no raw HTML, script links or images. */
export function Markdown({ text, isStreaming = false }: { text: string; isStreaming?: boolean }): ReactNode {
  // After a split, only the last block is reparsed on each delta, but link references between blocks break.
  const isSplit = text.length <= MAX_SPLITTABLE_LENGTH && (isStreaming || isExpensiveToParse(text));
  const blocks = isSplit ? splitBlocks(text) : [text];
  return (
    <div className="markdown" dir="auto">
      {[...blocks.entries()].map(([index, block]) => (
        <MarkdownBlock key={index} text={block} />
      ))}
    </div>
  );
}

const MarkdownBlock = memo(({ text }: { text: string }) => {
  const plainText = (
    <p className="verbatim">
      <PlainText text={text} />
    </p>
  );
  if (isExpensiveToParse(text)) return plainText;
  return (
    <ErrorBoundary fallback={plainText}>
      <ReactMarkdown remarkPlugins={plugins} components={components}>
        {text}
      </ReactMarkdown>
    </ErrorBoundary>
  );
});

function Link({ href = "", children }: { href?: string; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** Renders `fallback` if deeply nested text overflows the parser's stack. */
class ErrorBoundary extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError() {
    return { hasFailed: true };
  }

  override render() {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
