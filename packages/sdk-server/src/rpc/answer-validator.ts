import { runInNewContext } from "node:vm";
import { Validator } from "@cfworker/json-schema";
import { createRefusal } from "../refusal.js";
import { toQuotaKey } from "../session/turn-slots.js";
import type { Principal } from "./auth.js";

/** Timeout for one validation, in milliseconds. A `pattern` or nested `$ref`s can take exponential time. */
const validationTimeoutMs = 500;
/** How long a sender's answers are refused after a timeout, in milliseconds, because validation blocks the host. */
const cooldownMs = 10_000;
const maxDetailLength = 1000;

/** Validates the answers to input requests against their JSON Schemas, at a bounded cost for each sender. */
export class AnswerValidator {
  /** The quota keys of the senders whose last validation timed out less than `cooldownMs` ago. */
  readonly #blockedSenders = new Set<string>();

  /**
   * Checks that `json` satisfies `schema`. Both are JSON text.
   *
   * @throws An `invalid_request` refusal that names the first violation, `limit_exceeded` after a timeout, and
   * `rate_limited` for the sender's answers during the following `cooldownMs`.
   */
  validate(principal: Principal, schema: string, json: string): void {
    const quotaKey = toQuotaKey(principal, principal.sender);
    if (this.#blockedSenders.has(quotaKey)) {
      const message = `Validating this sender's previous answer timed out. Retry after ${cooldownMs} ms.`;
      throw createRefusal("rate_limited", message);
    }
    let violation: string | undefined;
    try {
      const context = { findViolation: () => findViolation(schema, json) };
      violation = runInNewContext("findViolation()", context, { timeout: validationTimeoutMs });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === "ERR_SCRIPT_EXECUTION_TIMEOUT") throw this.#blockSender(quotaKey);
      // An unresolvable `$ref`, an invalid `pattern`, or nesting that overflows the stack.
      violation = `cannot be validated against the request's schema: ${message}`;
    }
    if (violation)
      throw createRefusal("invalid_request", `json ${violation.slice(0, maxDetailLength).toWellFormed()}`);
  }

  #blockSender(quotaKey: string): Error {
    this.#blockedSenders.add(quotaKey);
    setTimeout(() => this.#blockedSenders.delete(quotaKey), cooldownMs).unref();
    const message = `Validating json against the request's schema took more than ${validationTimeoutMs} ms. Send a smaller answer, or decline.`;
    return createRefusal("limit_exceeded", message);
  }
}

function findViolation(schema: string, json: string): string | undefined {
  let answer: unknown;
  try {
    answer = JSON.parse(json);
  } catch (error) {
    return `is not valid JSON: ${(error as Error).message}.`;
  }
  // Errors are listed from the outermost schema inward.
  const error = new Validator(JSON.parse(schema)).validate(answer).errors.at(-1);
  return error && `does not satisfy the request's schema at ${error.instanceLocation}: ${error.error}`;
}
