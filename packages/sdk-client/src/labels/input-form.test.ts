import { expect, test } from "vitest";
import { buildInputValue, getInputFields, parseFieldText } from "./input-form.js";

const getFields = (schema) => getInputFields({ schema: JSON.stringify(schema) });
const titledChoices = [
  { const: "eu", title: "Europe" },
  { const: "us", title: "America" },
];

test.for([
  [{ enum: ["a", "A"] }, "A", "A"],
  [{ enum: ["a", "b"] }, "2", "b"],
  [{ enum: ["a", "b"], enumNames: ["First", "Second"] }, "second", "b"],
  [{ enum: [2, 1] }, "1", 1],
  [{ oneOf: titledChoices }, "us", "us"],
  [{ type: "array", items: { anyOf: titledChoices } }, "2, europe, us", ["us", "eu"]],
  [{ type: "boolean" }, "no", false],
  [{ type: "integer", default: 0 }, "", 0],
  [{ type: "string" }, "12", "12"],
  [{ type: "object" }, '{"a":1}', { a: 1 }],
  [true, "null", null],
])("the schema %j parses %j", ([schema, text, expected]) => {
  const fields = getFields(schema);
  expect(buildInputValue(fields, [parseFieldText(fields[0], text)])).toEqual(expected);
});

test.for([
  [{ enum: [5, 10] }, "1", "The answer must be one of 5, 10."],
  [{ type: "number", title: "Size" }, "big", "Size must be a number."],
  [{ type: "string" }, " ", "The answer is required."],
  [{}, "{", "The answer must be JSON."],
])("the schema %j rejects %j", ([schema, text, message]) => {
  expect(() => parseFieldText(getFields(schema)[0], text)).toThrow(message);
});

test("an object has one field per property, and omits a skipped optional one", () => {
  const fields = getFields({
    properties: { a: { type: "boolean" }, b: { type: "string" } },
    required: ["a"],
  });
  expect(
    buildInputValue(fields, [parseFieldText(fields[0], "no"), parseFieldText(fields[1], "")]),
  ).toStrictEqual({ a: false });
  expect(buildInputValue(getFields({ type: "object", properties: {} }), [])).toEqual({});
});
