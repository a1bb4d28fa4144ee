// Serves the faulty host named in the first argument, for cases that restart the host.
import { faults } from "./faults/index.js";
import { startFaultyHost } from "./host.js";

const fault = faults.find(({ name }) => name === process.argv[2]) ?? {};
console.log(`midturn listening on ${(await startFaultyHost(fault, process.env)).url}`);
