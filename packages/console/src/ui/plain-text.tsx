import type { ReactNode } from "react";

// Matches up to 2,000 characters, ending at a line break if possible, or else at a space.
const CHUNK_PATTERN = /[\s\S]{1,2000}$|[\s\S]{0,1999}\n|[\s\S]{0,1999} |[\s\S]{2000}/gu;
const MAX_UNSPLIT_LENGTH = 4_000;

/**
 * Renders literal text. Laying out one text run can take quadratic time, as in Chromium with unclosed brackets,
 * so long text is split into chunks that are laid out when they become visible.
 */
export function PlainText({ text }: { text: string }): ReactNode {
  if (text.length <= MAX_UNSPLIT_LENGTH) return text;
  return [...text.matchAll(CHUNK_PATTERN)].map(({ 0: chunk, index }) => (
    <span key={index} className="chunk">
      {chunk}
    </span>
  ));
}
