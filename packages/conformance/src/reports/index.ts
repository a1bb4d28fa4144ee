export { renderBadge } from "./badge.js";
export { renderHtml } from "./html.js";
export { renderJson } from "./json.js";
export { renderJunit } from "./junit.js";
export { createProgress, type Progress } from "./progress.js";
export { renderFailure, renderText, type TextOptions } from "./text.js";
