/** The `NOTIFY` channel for commits. A payload is the host's id followed by the notification as JSON. */
export const notificationChannel = "midturn";

/** Returns the SQL expression for the notification of a `sessions` row. Both parameters are SQL expressions. */
export function buildNotificationSql({
  headChanged,
  orphaned,
}: {
  headChanged: string;
  orphaned: string;
}): string {
  return `json_build_object(
    'tenant', tenant, 'sessionId', id, 'logId', log, 'version', version, 'sequence', sequence,
    'runnerId', runner, 'deleted', deleted = 1, 'headChanged', ${headChanged}, 'orphaned', coalesce(${orphaned}, false))`;
}
