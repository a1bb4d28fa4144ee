import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getUserTexts, startAgent } from "./testing/agent.js";

const text = "José,München € 5";
const utf16le = Buffer.from(`\uFEFF${text}\r\n`, "utf16le");
const utf16be = Buffer.from(utf16le).swap16();
const windows1252 = Buffer.from("Jos\xe9,M\xfcnchen \x80 5\r\n", "latin1");

test.for(["send", "chat"])("%s honors the byte order mark of standard input", async (command) => {
  const { run, model } = await startAgent();
  model.respondWith((request) => request.reply("ok"));
  for (const input of [utf16le, utf16be])
    expect(await run([command], input).exited).toMatchObject({ code: 0 });
  expect(model.requests.map(getUserTexts)).toEqual([[text], [text]]);
});

test.for(["send", "chat"])("%s rejects standard input that does not decode", async (command) => {
  const { run, model } = await startAgent();
  model.respondWith((request) => request.reply("ok"));
  const utf16WithoutBom = Buffer.from("plain text", "utf16le");
  for (const input of [windows1252, utf16WithoutBom, Buffer.from("ab€").subarray(0, -1)]) {
    const stderr = expect.stringMatching(/standard input: expected UTF-8/);
    expect(await run([command], input).exited).toMatchObject({ code: 1, stderr });
  }
  expect(model.requests).toEqual([]);
});

test("--attach delivers UTF-16 files as text, and rejects a Windows-1252 file by name", async () => {
  const { run, model, host } = await startAgent();
  model.respondWith((request) => request.reply("ok"));
  function sendFile(name, data) {
    writeFileSync(join(host.directory, name), data);
    return run(["send", "--attach", join(host.directory, name), "read this"]).exited;
  }
  for (const name of ["export.csv", "script.ps1"]) {
    expect(await sendFile(name, utf16le)).toMatchObject({ code: 0 });
    expect(getUserTexts(model.requests.at(-1)).join("\n")).toContain(text);
  }
  const stderr = expect.stringMatching(/legacy\.csv.*UTF-8/i);
  expect(await sendFile("legacy.csv", windows1252)).toMatchObject({ code: 1, stderr });
  expect(model.requests).toHaveLength(2);
});
