import { createClient } from "@midturn/sdk-client";
import { runAdapter } from "./adapter.js";

runAdapter(createClient);
