const createFaultCounts = (names, count) => Object.fromEntries(names.map((name) => [name, count]));

const sqliteOperations = [
  "rolling config change",
  "restore directory copy, hosts down, clients up",
  "restore directory copy, hosts down, clients down",
  "restore export, hosts down, clients down",
];

const postgresOperations = [
  "rolling config change",
  "restore pg_dump, hosts up, clients up",
  "restore pg_dump, hosts up, clients down",
  "restore pg_dump, hosts down, clients up",
  "restore pg_dump, hosts down, clients down",
  "restore export, hosts up, clients down",
  "restore export, hosts down, clients up",
];

/**
 * The plan for each form of the run and each store. A plan is a list of phases. A phase has the count of each
 * fault, which the seed shuffles, and the hosts' `leaseMs` if it is not the default.
 */
export const plans = {
  short: {
    sqlite: [
      { faults: { "kill -9": 8, pause: 1, "full disk": 1, ...createFaultCounts(sqliteOperations, 1) } },
    ],
    postgres: [
      {
        leaseMs: 1500,
        faults: {
          "kill -9": 6,
          pause: 1,
          "pause with a row lock": 1,
          "database crash": 1,
          "disconnect during commit": 4,
          "all connections dropped": 1,
          "notifications lost": 1,
          "full disk": 1,
          ...createFaultCounts(postgresOperations, 1),
        },
      },
    ],
  },
  long: {
    sqlite: [
      { faults: { "kill -9": 200, pause: 3, "full disk": 5, ...createFaultCounts(sqliteOperations, 3) } },
    ],
    postgres: [
      { faults: { "kill -9, no restart": 5 } },
      {
        leaseMs: 1500,
        faults: {
          "kill -9": 200,
          "rolling restart": 1,
          pause: 6,
          "pause with a row lock": 6,
          "database crash": 5,
          "disconnect during commit": 30,
          "all connections dropped": 10,
          "notifications lost": 3,
          "full disk": 3,
          ...createFaultCounts(postgresOperations, 2),
        },
      },
    ],
  },
};
