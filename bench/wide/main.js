// Measures every call, command and adapter with small and large inputs. Arguments select a subset of the benchmarks.
import { runBenchmarks } from "../fixtures/measure.js";
import { describeMachine } from "../shared/report.js";
import { measureAdapters } from "./adapters.js";
import { measureCalls } from "./calls.js";
import { measureCommands } from "./commands.js";
import { measureConsole } from "./console.js";

console.log(describeMachine());
await runBenchmarks({
  calls: measureCalls,
  commands: measureCommands,
  adapters: measureAdapters,
  console: measureConsole,
});
