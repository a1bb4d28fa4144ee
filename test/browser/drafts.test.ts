import { request as createRequest } from "node:http";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";
import { createClient, textOf } from "@midturn/sdk-client";
import { createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { createConsole } from "../../packages/cli/src/console/console.js";
import { createProfile, openTab } from "./testing/console.js";

const entryPoints = [fileURLToPath(new URL("testing/hooks-page.js", import.meta.url))];
const { outputFiles } = await build({ entryPoints, bundle: true, write: false, format: "esm" });
const SEND_URL_PATTERN = "**/SendMessage";
const EMPTY_STATE = { text: "", files: [], refused: [], outbox: [] };

function proxyRequest(request, response, url) {
  const { host: _host, origin: _origin, ...headers } = request.headers;
  const upstream = createRequest(url, { method: request.method, headers }, (upstreamResponse) =>
    pipeline(
      upstreamResponse,
      response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers),
      () => {},
    ),
  );
  pipeline(request, upstream, () => {});
}

/**
 * Starts a host that serves the console and the hooks page, and proxies `/other/` to `otherHostUrl`. Alice owns the
 * session `shared`, and Bob may use it.
 */
async function startHost(otherHostUrl) {
  const { handler } = createConsole({ token: "unused" });
  const host = await createHost({
    agents: { main: { harness: { capabilities: { mediaTypes: ["*/*"] }, run: async () => {} } } },
    store: createMemoryStore(),
    drainDeadlineMs: 0,
    authenticate(headers) {
      const sender = /alice|bob/.exec(headers.get("authorization") ?? headers.get("cookie"))?.[0];
      return sender && { sender };
    },
    authorize: () => ["read", "send", "control"],
    fallback(request, response) {
      if (request.url.startsWith("/other/"))
        return proxyRequest(request, response, request.url.replace("/other", otherHostUrl));
      if (!request.url.startsWith("/hooks")) return handler(request, response);
      const isScript = request.url === "/hooks.js";
      response.setHeader("content-type", isScript ? "text/javascript" : "text/html");
      response.end(isScript ? outputFiles[0].text : '<body><script type="module" src="/hooks.js"></script>');
    },
  });
  const server = await listen(host, { port: 0 });
  onTestFinished(() => server.close());
  const session = await createClient({ url: server.url, token: "alice" }).createSession({ id: "shared" });
  async function fetchMessages() {
    const { transcript, queue } = await session.get();
    const delivered = transcript
      .filter(({ entry }) => entry.case === "message")
      .map(({ entry }) => entry.value);
    return [...delivered, ...queue].map((message) => `${message.sender}: ${textOf(message)}`);
  }
  return { url: server.url, session, fetchMessages };
}

async function openHooksPage(otherHostUrl) {
  const host = await startHost(otherHostUrl);
  const page = await (await createProfile()).newPage();
  const input = page.locator("textarea");
  const getState = () => page.evaluate(() => globalThis.state);
  const expectState = (expected) => expect.poll(getState).toMatchObject(expected);
  let version = 0;
  return {
    ...host,
    page,
    input,
    getState,
    expectState,
    /** Loads the page as `user` with a new token, and waits until the host has identified the sender. */
    async signIn(user, hostPath = "/") {
      await page.goto(
        `${host.url}/hooks?${new URLSearchParams({ user, host: hostPath, version: ++version })}`,
      );
      await page.evaluate(() => globalThis.resumeUnsent());
      await expectState({ connection: "live" });
    },
    async sendMessage(text) {
      await input.fill(text);
      await input.press("Alt+Enter");
      await expectState({ text: "" });
    },
    attachFile: (name) =>
      page.evaluate(
        (name) => globalThis.composer.attach([new File(["bytes"], name, { type: "text/plain" })]),
        name,
      ),
    blockSends: () => page.route(SEND_URL_PATTERN, (route) => route.abort()),
    unblockRequests: () => page.unrouteAll({ behavior: "ignoreErrors" }),
  };
}

/** Stores an unsent message, and a draft with a file, and then leaves the page. */
async function storeDraftAndUnsentMessage({
  page,
  input,
  sendMessage,
  attachFile,
  blockSends,
  unblockRequests,
  expectState,
}) {
  await blockSends();
  await sendMessage("Unsent");
  await expectState({ outbox: ["Unsent failed"] });
  await input.fill("Draft");
  await attachFile("secret.txt");
  await page.goto("about:blank");
  await unblockRequests();
}

test.for(["tokens", "cookies"])(
  "two users of one browser have separate drafts and unsent messages, with %s",
  async (credentials) => {
    const fixture = await openHooksPage();
    const { page, url, session, input, getState, expectState, sendMessage, fetchMessages } = fixture;
    async function signIn(user) {
      if (credentials === "cookies") await page.context().addCookies([{ name: "user", value: user, url }]);
      await fixture.signIn(credentials === "cookies" ? "" : user);
    }
    await signIn("alice");
    await storeDraftAndUnsentMessage(fixture);

    await signIn("bob");
    expect(await getState()).toMatchObject(EMPTY_STATE);
    await sendMessage("From Bob");
    await expect.poll(fetchMessages).toEqual(["bob: From Bob"]);

    await signIn("alice");
    await expectState({ text: "Draft", files: ["secret.txt"] });
    await input.press("Alt+Enter");
    await expect.poll(fetchMessages).toEqual(["bob: From Bob", "alice: Unsent", "alice: Draft"]);
    const { transcript, queue } = await session.get();
    expect(JSON.stringify([transcript, queue])).toContain("secret.txt");
  },
);

test("two hosts behind one origin have separate drafts and unsent messages", async () => {
  const otherHost = await startHost();
  const fixture = await openHooksPage(otherHost.url);
  await fixture.signIn("alice");
  await storeDraftAndUnsentMessage(fixture);
  await fixture.signIn("alice", "/other");
  expect(await fixture.getState()).toMatchObject(EMPTY_STATE);
  await fixture.sendMessage("Elsewhere");
  await expect.poll(otherHost.fetchMessages).toEqual(["alice: Elsewhere"]);
});

test.for(["tokens", "cookies"])(
  "a pending retry is not sent as a user who signs in without a reload, with %s",
  async (credentials) => {
    const { page, url, input, signIn, expectState, sendMessage, blockSends, unblockRequests, fetchMessages } =
      await openHooksPage();
    const switchUser = (user) =>
      credentials === "cookies"
        ? page.context().addCookies([{ name: "user", value: user, url }])
        : page.evaluate((user) => globalThis.setUser?.(user), user);
    await switchUser("alice");
    await signIn(credentials === "cookies" ? "" : "alice");
    await blockSends();
    await sendMessage("Unsent");
    await expectState({ outbox: ["Unsent failed"] });
    await input.fill("Draft");

    await switchUser("bob");
    await expectState(EMPTY_STATE);
    await unblockRequests();
    await sendMessage("From Bob");
    await expect.poll(fetchMessages).toEqual(["bob: From Bob"]);

    await switchUser("alice");
    await page.evaluate(() => globalThis.remount("alice"));
    await expectState({ text: "Draft" });
    await expect.poll(fetchMessages).toEqual(["bob: From Bob", "alice: Unsent"]);
  },
);

test("a message sent after an undetected change of user is not sent as either user", async () => {
  const { page, signIn, expectState, sendMessage, fetchMessages } = await openHooksPage();
  await signIn("alice");
  await page.evaluate(() => globalThis.setUser("bob"));
  await sendMessage("Ambiguous");
  await expect.poll(() => page.evaluate(() => JSON.stringify(localStorage))).toContain("another sign-in");
  await signIn("alice");
  await expectState({ refused: ["Ambiguous"], outbox: [] });
  expect(await fetchMessages()).toEqual([]);
});

test("drafts and the order of sends survive token rotation and reloads while the host is unreachable", async () => {
  const { page, input, signIn, expectState, sendMessage, unblockRequests, fetchMessages } =
    await openHooksPage();
  await signIn("alice");
  await input.fill("One");
  await page.route("**/midturn.v1.*/*", (route) => route.abort());
  await page.reload();
  await expectState({ text: "One" });
  await sendMessage("One");
  await page.reload();
  await expectState({ outbox: ["One failed"] });
  await sendMessage("Two");
  await input.fill("Draft");

  await page.evaluate(() => (globalThis.tokenVersion = "rotated"));
  await unblockRequests();
  await expect.poll(fetchMessages).toEqual(["alice: One", "alice: Two"]);
  await expectState({ text: "Draft", outbox: [] });
});

test("a message sent before the host identifies the sender is ordered after stored messages", async () => {
  const fixture = await openHooksPage();
  const { page, url, sendMessage, fetchMessages } = fixture;
  await fixture.signIn("alice");
  await storeDraftAndUnsentMessage(fixture);
  const gate = Promise.withResolvers();
  await page.route("**/GetCapabilities", (route) => gate.promise.then(() => route.continue()));
  await page.goto(`${url}/hooks?user=alice&host=/`);
  await sendMessage("Early");
  gate.resolve();
  await expect.poll(fetchMessages).toEqual(["alice: Unsent", "alice: Early"]);
});

const rateLimitedBody = {
  code: "resource_exhausted",
  details: [{ type: "midturn.v1.RefusalDetail", value: btoa("\n\frate_limited") }],
};

test.for([
  ["rate_limited", { status: 429, json: rateLimitedBody }],
  ["a proxy's 429", { status: 429, body: "<html>" }],
  ["a proxy's 401", { status: 401, body: "<html>" }],
])("stored sends that fail with %s are retried in order", async ([, response]) => {
  const { page, signIn, expectState, sendMessage, fetchMessages } = await openHooksPage();
  await signIn("alice");
  let isFailing = true;
  await page.route(SEND_URL_PATTERN, (route) => {
    const isFirstMessage = route.request().postDataBuffer().includes("One");
    return isFailing && isFirstMessage ? route.fulfill(response) : route.continue();
  });
  await sendMessage("One");
  await expectState({ outbox: ["One failed"] });
  await sendMessage("Two");
  await expectState({ outbox: ["One failed", "Two failed"], refused: [] });
  isFailing = false;
  await expect.poll(fetchMessages).toEqual(["alice: One", "alice: Two"]);
});

test("drafts from version 0.1.0 are migrated to the session's owner, and sent only by an explicit retry", async () => {
  const { page, session, signIn, getState, expectState, fetchMessages } = await openHooksPage();
  await signIn("bob");
  await page.evaluate(async () => {
    const files = [{ id: "file", name: "old.txt", mediaType: "text/plain", size: 9 }];
    const unsent = { sessionId: "shared", id: "old", text: "Unsent", files, options: {}, order: 1 };
    localStorage.setItem('midturn:unsent:["shared","old"]', JSON.stringify(unsent));
    localStorage.setItem(
      'midturn:box:["shared",""]',
      JSON.stringify({ sessionId: "shared", id: "", text: "Draft", files: [] }),
    );
    const request = indexedDB.open("midturn");
    request.onupgradeneeded = () => request.result.createObjectStore("files");
    await new Promise((resolve) => (request.onsuccess = resolve));
    const transaction = request.result.transaction("files", "readwrite");
    transaction.objectStore("files").put(new File(["old bytes"], "old.txt"), "file");
    await new Promise((resolve) => (transaction.oncomplete = resolve));
  });
  await signIn("bob");
  expect(await getState()).toMatchObject(EMPTY_STATE);

  await signIn("alice");
  await expectState({ text: "Draft", refused: ["Unsent"], outbox: [] });
  expect(await fetchMessages()).toEqual([]);
  await page.evaluate(() => globalThis.composer.retry("old"));
  await expect.poll(fetchMessages).toEqual(["alice: Unsent"]);
  const { content } = await session.message("old").get();
  expect(new TextDecoder().decode(await session.getFile(content[1].part.value))).toBe("old bytes");
});

test("the console keeps each user's draft and unsent messages separate", async () => {
  const { url, fetchMessages } = await startHost();
  const profile = await createProfile();
  const signInPage = await profile.newPage();
  await signInPage.goto(`${url}/#session=shared`);
  async function signIn(page, token) {
    await page.getByLabel("Token").fill(token);
    await page.getByLabel("Token").press("Enter");
    await page.getByRole("button", { name: /^Agent settings/ }).waitFor();
  }
  await signIn(signInPage, "alice.1");
  await signInPage.close();
  const { page, composer, getButton, sendMessage, getQueueRows } = await openTab(
    profile,
    `${url}/#session=shared`,
  );
  await page.route(SEND_URL_PATTERN, (route) =>
    route.request().headers().authorization.endsWith("alice.1") ? route.abort() : route.continue(),
  );
  await sendMessage("Unsent");
  await composer.fill("Draft");

  await getButton("Sign out").click();
  await signIn(page, "bob");
  expect([await composer.inputValue(), await getQueueRows()]).toEqual(["", []]);
  await sendMessage("From Bob");
  await expect.poll(fetchMessages).toEqual(["bob: From Bob"]);

  await getButton("Sign out").click();
  await signIn(page, "alice.2");
  await expect.poll(() => composer.inputValue()).toBe("Draft");
  await expect.poll(fetchMessages).toEqual(["bob: From Bob", "alice: Unsent"]);
});
