import { advisoryCases } from "./advisory.js";
import type { ClientCase } from "./define-case.js";
import { featureCases } from "./features.js";
import { idCases } from "./ids.js";
import { messageCases } from "./messages.js";
import { orderCases } from "./order.js";
import { reconnectCases } from "./reconnect.js";
import { refusalCases } from "./refusal.js";
import { retryCases } from "./retry.js";
import { stopCases } from "./stop.js";
import { streamErrorCases } from "./stream-errors.js";
import { unknownCases } from "./unknown.js";
import { viewCases } from "./view.js";

/** All client cases in start order, slowest first. */
export const clientCases: readonly ClientCase[] = [
  ...reconnectCases,
  ...messageCases,
  ...streamErrorCases,
  ...orderCases,
  ...refusalCases,
  ...advisoryCases,
  ...retryCases,
  ...idCases,
  ...stopCases,
  ...viewCases,
  ...featureCases,
  ...unknownCases,
];
