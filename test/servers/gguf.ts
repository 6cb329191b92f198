// Writes as much of GGUF version 3 as a model of 32-bit floats needs. `@huggingface/gguf` writes no tensors.
const ALIGNMENT = 32;

const bytesOf = (numbers) => Buffer.from(numbers.buffer);
const u32 = (value) => bytesOf(Uint32Array.of(value));
const u64 = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

const TYPES = {
  u32: { code: 4, write: u32 },
  i32: { code: 5, write: (value) => bytesOf(Int32Array.of(value)) },
  f32: { code: 6, write: (value) => bytesOf(Float32Array.of(value)) },
  string: { code: 8, write: string },
};
const ARRAY = 9;
const F32_TENSOR = 0;

function field([key, [type, value]]) {
  const { code, write } = TYPES[type];
  if (!Array.isArray(value)) return [string(key), u32(code), write(value)];
  return [string(key), u32(ARRAY), u32(code), u64(value.length), ...value.map(write)];
}

/** `metadata` maps keys to `[type, value or values]`. Each tensor is a list of numbers, or a list of rows. */
export function gguf(metadata, tensors) {
  const [fields, named] = [Object.entries<any>(metadata), Object.entries<any>(tensors)];
  const header = [Buffer.from('GGUF'), u32(3), u64(named.length), u64(fields.length), ...fields.flatMap(field)];
  let data = Buffer.alloc(0);
  for (const [name, values] of named) {
    const shape = Array.isArray(values[0]) ? [values[0].length, values.length] : [values.length];
    header.push(string(name), u32(shape.length), ...shape.map(u64), u32(F32_TENSOR), u64(data.length));
    data = padded(Buffer.concat([data, bytesOf(Float32Array.from(values.flat()))]));
  }
  return Buffer.concat([padded(Buffer.concat(header)), data]);
}
