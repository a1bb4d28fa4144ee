// A substitute for your app's authentication. `node tokens.js USER TEAM` prints a token.
import { createHmac, timingSafeEqual } from "node:crypto";
import { fileURLToPath } from "node:url";

const signClaims = (secret, claims) => createHmac("sha256", secret).update(claims).digest();

export function issueToken(secret, { user, team, lifetimeMs = 3_600_000 }) {
  const claims = Buffer.from(JSON.stringify({ user, team, expires: Date.now() + lifetimeMs })).toString(
    "base64url",
  );
  return `${claims}.${signClaims(secret, claims).toString("base64url")}`;
}

export function readToken(secret, token = "") {
  const [claims, signature = ""] = token.split(".");
  const [actual, expected] = [Buffer.from(signature, "base64url"), signClaims(secret, claims)];
  if (actual.length !== expected.length || !timingSafeEqual(actual, expected)) return undefined;
  const account = JSON.parse(Buffer.from(claims, "base64url"));
  return account.expires > Date.now() ? account : undefined;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [user, team] = process.argv.slice(2);
  console.log(issueToken(process.env.APP_SECRET, { user, team }));
}
