import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../../packages/sdk-server/src/testing/postgres.js";
import { startBalancer } from "./balancer.js";
import { startDatabaseProxy } from "./database-proxy.js";
import { createDisk } from "./disk.js";
import { Host, writeConfigs } from "./host.js";
import { startModel } from "./model.js";

/**
 * Creates the model, a disk, a load balancer and the hosts, which are not started: one on SQLite, or three on
 * PostgreSQL. Each cleanup function is added to `disposables`.
 */
export async function createEnvironment({ store, diskKind, random, log, disposables }) {
  const directory = mkdtempSync(join(tmpdir(), "midturn-faults-"));
  disposables.defer(() => rmSync(directory, { recursive: true, force: true }));
  // PostgreSQL may run as another user.
  chmodSync(directory, 0o711);
  const disk = createDisk(join(directory, "disk"), diskKind);
  disposables.defer(disk.close);
  const model = await startModel(random.fork("model"));
  disposables.defer(model.provider.close);
  const projectDirectory = join(directory, "project");
  mkdirSync(projectDirectory);
  writeConfigs(projectDirectory, model.provider);

  const options = { directory: projectDirectory, disk, log, disposables };
  const deployment = await (store === "postgres"
    ? createPostgresDeployment(options)
    : createSqliteDeployment(options));
  disposables.defer(() => Promise.all(deployment.hosts.map((host) => host.stop("SIGKILL"))));
  const balancer = await startBalancer(deployment.hosts);
  disposables.defer(balancer.close);
  return { ...deployment, directory, disk, model, balancer };
}

function createSqliteDeployment({ directory, disk, log }) {
  const dataDirectory = join(disk.directory, "data");
  const storeArgs = ["--data", dataDirectory];
  const host = new Host({ label: "a", directory, storeArgs, log });
  return { hosts: [host], storeArgs, dataDirectory, listWriterPids: () => [host.pid] };
}

async function createPostgresDeployment({ directory, disk, log, disposables }) {
  const postgres = await startPostgres({ parent: disk.directory });
  disposables.defer(postgres.stop);
  const databaseUrl = await postgres.createDatabase();
  const hosts = [];
  for (const label of ["a", "b", "c"]) {
    const proxy = await startDatabaseProxy(databaseUrl);
    disposables.defer(proxy.close);
    hosts.push(new Host({ label, directory, storeArgs: ["--database-url", proxy.url], proxy, log }));
  }

  function listWriterPids() {
    const pid = postgres.getPid();
    if (!pid) return [];
    return [pid, ...(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [])];
  }
  const storeArgs = ["--database-url", databaseUrl];
  const query = (sql) => postgres.query(databaseUrl, sql);
  return { hosts, storeArgs, databaseUrl, listWriterPids, postgres, query };
}
