/** The scripted tool, for a harness that runs in this process. */
export const scriptedTool = {
  name: "scripted_tool",
  description: "Does the work.",
  parameters: { type: "object", properties: { ticket: { type: "string" } } },
};

/** Runs the scripted tool, and returns its output. */
export async function callScriptedTool({ toolUrl }, input, signal) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(toolUrl, { method: "POST", headers, body: JSON.stringify(input), signal });
  return response.text();
}
