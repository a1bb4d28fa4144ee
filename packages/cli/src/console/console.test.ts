import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { createConsole } from "./console.js";

async function startConsole() {
  const { handler, createSignInLink } = createConsole({ token: "the-token" });
  const server = createServer(handler).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const signIn = (code, method = "POST") =>
    fetch(`${url}/sign-in`, { method, headers: { authorization: `Bearer ${code}` } });
  return { url, createSignInLink, signIn, code: createSignInLink(url).split("#code=")[1] };
}

test("exchanges only the link's code for the token, repeatedly, for 30 minutes", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const { signIn, code } = await startConsole();
  for (const invalidCode of ["", "0".repeat(32), "the-token"])
    expect((await signIn(invalidCode)).status).toBe(401);
  expect((await signIn(code, "GET")).status).toBe(405);

  const response = await signIn(code);
  expect([await response.text(), response.headers.get("cache-control")]).toEqual(["the-token", "no-store"]);
  vi.advanceTimersByTime(30 * 60_000 - 1);
  expect((await signIn(code)).status).toBe(200);
  vi.advanceTimersByTime(1);
  expect((await signIn(code)).status).toBe(401);
});

test("serves the page with a strict content security policy and no secret, and serves no other file", async () => {
  const { url, code } = await startConsole();
  const page = await fetch(`${url}/?any=query`);
  const policy = page.headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|\*|data:|https?:/);
  expect(await page.text()).not.toMatch(new RegExp(`${code}|the-token`));

  expect((await fetch(url, { headers: { "if-none-match": page.headers.get("etag") } })).status).toBe(304);
  for (const path of ["/..%2fmain.js", "/index.html", "/constructor"])
    expect((await fetch(url + path)).status).toBe(404);
});

test("links to localhost when the host listens on a wildcard address", async () => {
  const { createSignInLink, code } = await startConsole();
  for (const url of ["http://0.0.0.0:7420", "http://[::]:7420"])
    expect(createSignInLink(url)).toBe(`http://localhost:7420/#code=${code}`);
});
