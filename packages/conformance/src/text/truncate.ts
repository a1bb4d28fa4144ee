/** If `text` exceeds `maxLength` UTF-16 code units, truncates it and appends its original length. */
export function truncateText(text: string, maxLength = 200): string {
  return text.length > maxLength
    ? `${text.slice(0, maxLength).toWellFormed()}… (${text.length} characters)`
    : text;
}
