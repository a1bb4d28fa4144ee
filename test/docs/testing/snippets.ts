import MarkdownIt from "markdown-it";
import { manualPages, readText } from "../../../site/repository.js";

const markdown = new MarkdownIt({ html: true });

/** Returns a page's code blocks, each with the directive in the comment above it. docs/site.md lists the directives. */
export function parseSnippets(page, text = readText(page)) {
  return markdown.parse(text, {}).flatMap(({ type, info, content: code, map }, index, tokens) => {
    if (type !== "fence" && type !== "code_block") return [];
    const [language, kind] = info.split(" ");
    const precedingHtml = tokens[index - 1]?.type === "html_block" ? tokens[index - 1].content : "";
    const [, key, value] = /^\s*<!-- (given|from|run by):(.*)-->\s*$/s.exec(precedingHtml) ?? [];
    const getDirective = (name) => (key === name ? value.trim() : undefined);
    const location = `${page}:${map[0] + 1}`;
    return {
      page,
      location,
      language,
      kind,
      code,
      given: getDirective("given"),
      from: getDirective("from"),
      runBy: getDirective("run by"),
    };
  });
}

/** Every code block of the manual. */
export const snippets = manualPages.flatMap((page) => parseSnippets(page));

/** Whether a snippet is checked by the compiler. */
export const isTypeChecked = ({ language, from }) => ["ts", "tsx", "js"].includes(language) && !from;
