import { once } from "node:events";
import { connect, createServer } from "node:net";

const notificationType = "A".charCodeAt(0);

/**
 * Starts a TCP proxy between one host and PostgreSQL. `interceptor(phase, bytes, connection)` is called before
 * each packet is forwarded to the server; if it returns true, it must forward the packet itself. The phases are
 * `locked` (any statement after the one that takes the row lock), `commit` (of a write) and `other`.
 */
export async function startDatabaseProxy(databaseUrl) {
  const connections = new Set();
  const proxy = { interceptor: undefined, dropsNotifications: false, droppedNotificationCount: 0 };

  const server = createServer({ noDelay: true }, (host) => {
    const database = connect({ host: "127.0.0.1", port: new URL(databaseUrl).port, noDelay: true });
    let statementCount;
    let hasWritten = false;
    let onResponse;
    const connection = {
      /** The connection's `client_port` in `pg_stat_activity`. */
      get port() {
        return database.localPort;
      },
      send: (bytes) => database.write(bytes),
      /** Returns the server's next response without forwarding it to the host. */
      captureResponse: () => new Promise((resolve) => (onResponse = resolve)),
      disconnect() {
        connections.delete(connection);
        host.destroy();
        database.destroy();
        onResponse?.("");
      },
    };
    connections.add(connection);
    host.on("error", connection.disconnect).on("close", connection.disconnect);
    database.on("error", connection.disconnect).on("close", () => host.end());

    host.on("data", (bytes) => {
      if (bytes.includes("BEGIN ISOLATION")) [statementCount, hasWritten] = [0, false];
      const isCommit = bytes.includes("COMMIT\0");
      if (isCommit) statementCount = undefined;
      const phase = isCommit && hasWritten ? "commit" : statementCount++ > 1 ? "locked" : "other";
      if (!proxy.interceptor?.(phase, bytes, connection)) connection.send(bytes);
    });

    // Each server message starts with a type byte and a 32-bit length.
    let buffered = Buffer.alloc(0);
    database.on("data", (bytes) => {
      if (onResponse) return onResponse(bytes.toString("latin1"));
      buffered = Buffer.concat([buffered, bytes]);
      const forwarded = [];
      while (buffered.length >= 5 && buffered.length > buffered.readUInt32BE(1)) {
        const message = buffered.subarray(0, 1 + buffered.readUInt32BE(1));
        buffered = buffered.subarray(message.length);
        hasWritten ||= message.includes("pg_notify");
        if (message[0] === notificationType && proxy.dropsNotifications) proxy.droppedNotificationCount++;
        else forwarded.push(message);
      }
      host.write(Buffer.concat(forwarded));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function disconnectAll() {
    for (const connection of connections) connection.disconnect();
  }

  return Object.assign(proxy, {
    url: Object.assign(new URL(databaseUrl), { port: server.address().port }).href,
    disconnectAll,
    close() {
      server.close();
      disconnectAll();
    },
  });
}
