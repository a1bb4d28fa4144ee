export { openPostgresStore, type PostgresOptions } from "./postgres-store.js";
export { exportPostgres, importPostgres } from "./transfer.js";
