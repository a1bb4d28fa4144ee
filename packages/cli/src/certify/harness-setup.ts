import type { CertifyHostOptions, HostEnvironment } from "@midturn/conformance";
import type { LargePackage } from "@midturn/harnesses";
import type { providerFormats } from "./choices.js";

/** One of {@link providerFormats}. */
export type ProviderFormat = (typeof providerFormats)[number];

/** How `midturn certify --harness` configures a harness. */
export interface HarnessSetup {
  /** The supported provider formats. The first is the default. */
  readonly formats: readonly ProviderFormat[];
  /** Creates the harness's agent config. The environment variable `SCRIPTED_KEY` holds a dummy API key. */
  createAgentConfig(environment: HostEnvironment, format: ProviderFormat): object;
  /** Returns the large package that the harness runs. The report includes its version. @defaultValue none */
  getLargePackage?(format: ProviderFormat): LargePackage;
  /** A script to run with the arguments of `midturn serve`. @defaultValue the `midturn` command */
  readonly launcher?: string;
  /** Suite options that the harness requires, such as a longer `timeoutMs`. @defaultValue none */
  readonly options?: Pick<
    CertifyHostOptions,
    "concurrency" | "twoInstances" | "timeoutMs" | "startTimeoutMs" | "retryTimeoutMs" | "isSideRequest"
  >;
}
