// Vite proxies the calls, so the host needs no allowedOrigins.
export default {
  server: { proxy: { "/midturn.v1.": { target: process.env.MIDTURN_URL ?? "http://127.0.0.1:7420" } } },
};
