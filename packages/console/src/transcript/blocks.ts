/** Splits Markdown into independently parsable blocks, at blank lines outside code fences and lists. */
export function splitBlocks(text: string): string[] {
  const blocks: string[] = [];
  let blockStartIndex = 0;
  let fence = "";
  let followsBlankLine = false;
  for (const { 0: line, index } of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
    if (!fence && followsBlankLine && /^(?![-+*]\s|\d+[.)]\s)\S/.test(line)) {
      blocks.push(text.slice(blockStartIndex, index));
      blockStartIndex = index;
    }
    const marker = /^ {0,3}(`{3,}|~{3,})/.exec(line)?.[1] ?? "";
    if (!fence) fence = marker;
    else if (marker.startsWith(fence) && line.trim() === marker) fence = "";
    followsBlankLine = line.trim() === "";
  }
  return [...blocks, text.slice(blockStartIndex)];
}

/** Whether parsing could block the page. Parse time is quadratic in nesting depth and in inline delimiters. */
export function isExpensiveToParse(text: string): boolean {
  return (
    text.length > 20_000 ||
    text.replace(/[^*_~[({]+/g, "").length > 3_000 ||
    /^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){12}/m.test(text)
  );
}
