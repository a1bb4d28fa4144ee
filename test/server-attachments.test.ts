import { Code } from "@connectrpc/connect";
import { Receipt, Steering } from "@midturn/protocol";
import { createMemoryStore, formatTextAttachment } from "@midturn/sdk-server";
import { describe, expect, it } from "vitest";
import { createMockHarness } from "../packages/sdk-server/src/testing/mock-harness.js";
import {
  createFilePart,
  createTextPart,
  getRefusal,
  startHost,
} from "../packages/sdk-server/src/testing/test-host.js";

const csv = "José,München € 5";
const windows1252 = Buffer.from("Jos\xe9,M\xfcnchen \x80 5", "latin1");
const encodeUtf16 = (value) => Buffer.from(value, "utf16le");
const createCsvPart = (data, mediaType = "text/csv") =>
  createFilePart({ name: "prices.csv", mediaType, data });

function startTextHost(options = {}) {
  const mediaTypes = ["text/*", "application/json", "image/*"];
  const harness = createMockHarness({ steering: Steering.NATIVE, receipt: Receipt.HISTORY, mediaTypes });
  return startHost({ harness, ...options });
}

it.each([
  ["UTF-8", "text/csv", Buffer.from(csv)],
  ["UTF-8 with a BOM", "application/json", Buffer.from(`\ufeff${csv}`)],
  ["declared Windows-1252", "text/csv; charset=windows-1252", windows1252],
  ["a quoted, upper-case charset", 'TEXT/CSV ;Charset="ISO-8859-1"', windows1252],
  ["UTF-16LE with a BOM", "text/csv", encodeUtf16(`\ufeff${csv}`)],
  ["UTF-16BE with a BOM", "text/csv", encodeUtf16(`\ufeff${csv}`).swap16()],
  ["declared UTF-16BE", "text/csv; charset=utf-16be", encodeUtf16(csv).swap16()],
  ["a BOM that overrides the charset", "text/csv; charset=utf-16", encodeUtf16(`\ufeff${csv}`).swap16()],
])("decodes %s, and stores the original bytes", async (_, mediaType, data) => {
  const host = await startTextHost();
  await host.send("m", { content: [createCsvPart(data, mediaType)] });
  const turn = await host.harness.next();
  const part = turn.input[0].content[0].part.value;
  const stored = await turn.file(part.id);
  expect(data.equals(stored)).toBe(true);
  expect(formatTextAttachment(part, stored)).toBe(`The attached file "prices.csv" reads:\n${csv}`);
});

describe.each([
  ["undeclared Windows-1252", "text/csv", windows1252, "not valid for encoding utf-8"],
  ["UTF-16 without a BOM", "application/json", encodeUtf16("[1]"), "NUL"],
  [
    "truncated UTF-16",
    "text/csv",
    encodeUtf16(`\ufeff${csv}`).subarray(0, -1),
    "not valid for encoding utf-16le",
  ],
  ["an unknown charset", "text/csv; charset=klingon", Buffer.from(csv), '"klingon"'],
])("%s", (_, mediaType, data, cause) => {
  const content = [createCsvPart(data, mediaType)];

  it("is refused in a send, a steer and an edit, with the file name and the cause", async () => {
    const host = await startTextHost();
    const { turnId } = await host.send("first");
    const { revision } = await host.send("queued", { mode: 1 });
    const edit = { requestId: "r", revision, change: { case: "edit", value: { content } } };
    for (const call of [
      () => host.send("m", { content }),
      () => host.rpc.steer({ sessionId: "s", messageId: "m", turnId, content }),
      () => host.rpc.updateMessage({ sessionId: "s", messageId: "queued", ...edit }),
    ]) {
      const { code, reason, errorMessage } = await getRefusal(call());
      expect([code, reason]).toEqual([Code.InvalidArgument, "invalid_request"]);
      expect(errorMessage).toContain('"prices.csv"');
      expect(errorMessage).toContain(cause);
    }
    expect(await host.describeQueue()).toHaveLength(2);
  });

  it("is formatted with a warning if it is already stored", () => {
    const prompt = formatTextAttachment({ name: "prices.csv", mediaType }, data);
    expect(prompt).toContain(cause);
    expect(prompt).not.toContain("\0");
  });
});

it("checks the content that onInput returns, and not the content that it replaces", async () => {
  const onInput = ({ messageId }) => ({
    content: [messageId === "fixed" ? createTextPart(csv) : createCsvPart(windows1252)],
  });
  const host = await startTextHost({ onInput });
  await host.send("fixed", { content: [createCsvPart(windows1252)] });
  expect(await getRefusal(host.send("broken"))).toMatchObject({ reason: "invalid_request" });
});

it("checks a stored file that is reused with a text media type", async () => {
  const host = await startTextHost();
  const { content } = await host.send("m", { content: [createCsvPart(windows1252, "image/png")] });
  const sendStoredFile = (mediaType) =>
    host.send("n", { content: [createFilePart({ id: content[0].part.value.id, mediaType })] });
  expect(await getRefusal(sendStoredFile("text/csv"))).toMatchObject({ reason: "invalid_request" });
  await sendStoredFile("text/csv; charset=windows-1252");
});

it("acknowledges the retry of a message that was stored with an undecodable file", async () => {
  const store = createMemoryStore();
  const content = [createCsvPart(windows1252)];
  const firstHost = await startTextHost({
    store,
    onInput: () => ({ content: [createTextPart("replaced")] }),
  });
  await firstHost.send("m", { content });
  await firstHost.close();
  const secondHost = await startTextHost({ store });
  expect(await secondHost.send("m", { content })).toMatchObject({ id: "m" });
});

it("reports an unsupported media type or an exceeded limit before an encoding error", async () => {
  const content = [createCsvPart(windows1252)];
  const imageOnlyHost = await startHost();
  expect(await getRefusal(imageOnlyHost.send("m", { content }))).toMatchObject({
    reason: "media_type_unsupported",
  });
  const limitedHost = await startTextHost({ limits: { maxFileBytes: 4 } });
  expect(await getRefusal(limitedHost.send("m", { content }))).toMatchObject({ reason: "limit_exceeded" });
});
