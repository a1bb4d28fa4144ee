const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dateFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** Formats epoch milliseconds as a time if they are today, and as a date otherwise. */
export function formatTime(time: number): string {
  return (new Date(time).toDateString() === new Date().toDateString() ? timeFormat : dateFormat).format(time);
}

/** Formats a duration, such as "350 ms", "4.2 s" or "3 min". */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

/** Formats a size, such as "12 B" or "1.5 MB". */
export function formatSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} kB` : `${+(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** Truncates `text` to `maxLength` code points on one line, without splitting a surrogate pair. */
export function truncateText(text: string, maxLength: number): string {
  const characters = [
    ...text
      .trim()
      .slice(0, 4 * maxLength)
      .replace(/\p{Surrogate}$/u, "")
      .replace(/\s+/g, " "),
  ];
  return characters.length > maxLength ? `${characters.slice(0, maxLength).join("")}…` : characters.join("");
}

/** Converts the first character of `text` to uppercase. */
export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
