import type pg from "pg";
import { importPeer } from "../peer.js";

/** The `pg` package, an optional peer dependency. */
export const driver: typeof pg = (await importPeer(["pg@8.23.1"], () => import("pg"))).default;
