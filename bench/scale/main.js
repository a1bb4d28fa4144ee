// Measures cost growth per 10× input size. To run a subset: npm run bench:scale -- history queue
import { runBenchmarks } from "../fixtures/measure.js";
import { describeMachine } from "../shared/report.js";
import { measureHistory, measurePrompt } from "./history.js";
import { measureAnswer, measureQueue, measureReaders, measureSessions } from "./load.js";

console.log(describeMachine());
await runBenchmarks({
  history: measureHistory,
  prompt: measurePrompt,
  queue: measureQueue,
  sessions: measureSessions,
  readers: measureReaders,
  answer: measureAnswer,
});
