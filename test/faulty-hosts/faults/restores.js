import { defineFault, getRefusalReason, getSnapshot, rewriteResponse } from "./builders.js";

export default [
  defineFault(
    "CRASH-10",
    "crash/restore-invalidates-later-ids",
    "resolves a lost turn's id to a later turn",
    {
      needsRestart: true,
      ...rewriteResponse("StopTurn", async (response, body, send) =>
        getRefusalReason(response) === "turn_not_found"
          ? send({ ...body, turnId: (await getSnapshot(body, send)).transcript.at(-1).turnId })
          : response,
      ),
    },
  ),
];
