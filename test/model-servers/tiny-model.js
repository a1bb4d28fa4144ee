// Generates a GGUF model of about 100 kB with random weights. Its tokens are bytes, and it responds with a few
// random letters. The format is specified at https://github.com/ggml-org/ggml/blob/master/docs/gguf.md.
import { createRandom } from "../faults/random.js";

const embeddingLength = 32;
const alignment = 32;
const valueTypes = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const tokenTypes = { unknown: 2, control: 3, byte: 6 };

const specialTokens = ["<unk>", "<s>", "</s>"];
const endTokenId = specialTokens.indexOf("</s>");
const byteTokens = Array.from(
  new Uint8Array(256).keys(),
  (byte) => `<0x${Uint8Array.of(byte).toHex().toUpperCase()}>`,
);
const tokens = [...specialTokens, ...byteTokens];
const isLetter = (tokenId) => /[a-z]/.test(String.fromCharCode(tokenId - specialTokens.length));

/** A chat template that raises an error unless user and assistant roles alternate, as Mistral's templates do. */
const chatTemplate = [
  "{%- set offset = 1 if messages[0].role == 'system' else 0 -%}",
  "{%- for message in messages -%}",
  "{%- if loop.index0 >= offset and (message.role == 'user') != ((loop.index0 - offset) % 2 == 0) -%}",
  "{{- raise_exception('Conversation roles must alternate user/assistant/user/assistant/...') -}}",
  "{%- endif -%}",
  "{{- '[' + message.role + ']' + message.content + '\\n' -}}",
  "{%- endfor -%}",
  "{%- if add_generation_prompt -%}{{- '[assistant]' -}}{%- endif -%}",
].join("");

const toBuffer = (typedArray) => Buffer.from(typedArray.buffer);
const encoders = {
  uint32: (value) => toBuffer(Uint32Array.of(value)),
  int32: (value) => toBuffer(Int32Array.of(value)),
  uint64: (value) => toBuffer(BigUint64Array.of(BigInt(value))),
  float32: (value) => toBuffer(Float32Array.of(value)),
  bool: (value) => Buffer.of(Number(value)),
  string: (value) => Buffer.concat([encoders.uint64(Buffer.byteLength(value)), Buffer.from(value)]),
};

function encodeMetadataEntry([key, type, value]) {
  const encodedType = encoders.uint32(valueTypes[type]);
  const fields = Array.isArray(value)
    ? [
        encoders.uint32(valueTypes.array),
        encodedType,
        encoders.uint64(value.length),
        ...value.map(encoders[type]),
      ]
    : [encodedType, encoders[type](value)];
  return Buffer.concat([encoders.string(key), ...fields]);
}

const padToAlignment = (buffer) => Buffer.concat([buffer], Math.ceil(buffer.length / alignment) * alignment);

function createMetadata() {
  return [
    ["general.architecture", "string", "llama"],
    ["general.name", "string", "tiny"],
    ["general.file_type", "uint32", 0],
    ["llama.context_length", "uint32", 8192],
    ["llama.embedding_length", "uint32", embeddingLength],
    ["llama.feed_forward_length", "uint32", embeddingLength],
    ["llama.block_count", "uint32", 1],
    ["llama.attention.head_count", "uint32", 1],
    ["llama.attention.head_count_kv", "uint32", 1],
    ["llama.attention.layer_norm_rms_epsilon", "float32", 1e-5],
    ["llama.rope.dimension_count", "uint32", embeddingLength],
    ["tokenizer.ggml.model", "string", "llama"],
    ["tokenizer.ggml.tokens", "string", tokens],
    ["tokenizer.ggml.scores", "float32", tokens.map(() => 0)],
    [
      "tokenizer.ggml.token_type",
      "int32",
      [tokenTypes.unknown, tokenTypes.control, tokenTypes.control, ...byteTokens.map(() => tokenTypes.byte)],
    ],
    ["tokenizer.ggml.unknown_token_id", "uint32", specialTokens.indexOf("<unk>")],
    ["tokenizer.ggml.bos_token_id", "uint32", specialTokens.indexOf("<s>")],
    ["tokenizer.ggml.eos_token_id", "uint32", endTokenId],
    ["tokenizer.chat_template", "string", chatTemplate],
  ];
}

/**
 * Creates the F32 tensors. Embedding dimension 0 is constant, so column 0 of `output.weight` is a bias toward letters.
 * Dimension 1 is positive only for letters, and enables `</s>`: a response always has at least one letter.
 */
function createTensors() {
  const random = createRandom("tiny-model");
  const drawWeight = () => random.drawInteger(-1000, 1000) / 50_000;
  const createTensor = (name, dimensions, getWeight) => ({
    name: `${name}.weight`,
    dimensions,
    data: Float32Array.from({ length: dimensions.reduce((product, size) => product * size) }, (_, index) =>
      getWeight(Math.floor(index / embeddingLength), index % embeddingLength),
    ),
  });
  const getEmbeddingWeight = (tokenId, column) => [1, isLetter(tokenId) ? 1 : -1][column] ?? drawWeight();
  const getOutputWeight = (tokenId, column) =>
    (tokenId === endTokenId ? [0, 6.4] : [isLetter(tokenId) ? 6 : 0, 0])[column] ?? drawWeight();
  const projections = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  return [
    createTensor("token_embd", [embeddingLength, tokens.length], getEmbeddingWeight),
    createTensor("output", [embeddingLength, tokens.length], getOutputWeight),
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) =>
      createTensor(name, [embeddingLength], () => 1),
    ),
    ...projections.map((name) =>
      createTensor(`blk.0.${name}`, [embeddingLength, embeddingLength], drawWeight),
    ),
  ];
}

/** Returns the content of the model's GGUF file, which is the same on every call. */
export function generateTinyModel() {
  const metadata = createMetadata();
  const tensors = createTensors();
  const tensorData = tensors.map(({ data }) => padToAlignment(toBuffer(data)));
  const float32TensorType = 0;
  let offset = 0;
  const tensorDescriptions = tensors.flatMap(({ name, dimensions }, index) => {
    const fields = [
      encoders.string(name),
      encoders.uint32(dimensions.length),
      ...dimensions.map(encoders.uint64),
    ];
    fields.push(encoders.uint32(float32TensorType), encoders.uint64(offset));
    offset += tensorData[index].length;
    return fields;
  });
  const formatVersion = 3;
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    encoders.uint32(formatVersion),
    encoders.uint64(tensors.length),
    encoders.uint64(metadata.length),
    ...metadata.map(encodeMetadataEntry),
    ...tensorDescriptions,
  ]);
  return Buffer.concat([padToAlignment(header), ...tensorData]);
}
