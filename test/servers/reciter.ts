import { gguf } from './gguf.ts';

const KINDS = { word: 1, unknown: 2, control: 3, byte: 6 };
const [BEGIN, END] = ['<|im_start|>', '<|im_end|>'];
/** Enough to leave every other token no chance, however the server samples. */
const CERTAIN = 20;

const list = (length, at) => Array.from({ length }, (_, index) => at(index));

/**
 * A Llama model, as a GGUF file, that answers any prompt with these pieces, one to a token, and then ends its turn.
 *
 * Its one layer is all zeros, so the next token depends on the last alone. A token's embedding is a single 1, at the
 * number of pieces that have been said once it has. The output row of a piece answers to the number before its own.
 */
export function reciter(pieces) {
  if (new Set(pieces).size < pieces.length) throw new Error('A piece is a token, so no two may be the same.');
  const width = 32 * Math.ceil((pieces.length + 1) / 32);
  const vocabulary = [
    { text: '<unk>', kind: 'unknown' },
    { text: BEGIN, kind: 'control' },
    { text: END, kind: 'control', follows: pieces.length },
    { text: '▁', kind: 'word' },
    ...list(256, (byte) => ({ text: `<0x${Buffer.of(byte).toString('hex').toUpperCase()}>`, kind: 'byte' })),
    ...pieces.map((piece, at) => ({ text: piece.replaceAll(' ', '▁'), kind: 'word', follows: at, said: at + 1 })),
  ];
  const spike = (place, height) => list(width, (at) => (at === place ? height : 0));
  const ones = list(width, () => 1);
  const zeros = list(width, () => list(width, () => 0));
  const idle = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'];
  return gguf(
    {
      'general.architecture': ['string', 'llama'],
      'llama.block_count': ['u32', 1],
      'llama.context_length': ['u32', 32_768],
      'llama.embedding_length': ['u32', width],
      'llama.feed_forward_length': ['u32', width],
      'llama.attention.head_count': ['u32', 1],
      'llama.attention.layer_norm_rms_epsilon': ['f32', 1e-6],
      'tokenizer.ggml.model': ['string', 'llama'],
      'tokenizer.ggml.tokens': ['string', vocabulary.map(({ text }) => text)],
      'tokenizer.ggml.token_type': ['i32', vocabulary.map(({ kind }) => KINDS[kind])],
      'tokenizer.ggml.scores': ['f32', vocabulary.map(() => 0)],
      'tokenizer.ggml.unknown_token_id': ['u32', 0],
      'tokenizer.ggml.bos_token_id': ['u32', 1],
      'tokenizer.ggml.eos_token_id': ['u32', 2],
    },
    {
      'token_embd.weight': vocabulary.map(({ said = 0 }) => spike(said, 1)),
      'blk.0.attn_norm.weight': ones,
      'blk.0.ffn_norm.weight': ones,
      ...Object.fromEntries(idle.map((name) => [`blk.0.${name}.weight`, zeros])),
      'output_norm.weight': ones,
      'output.weight': vocabulary.map(({ follows }) => spike(follows, CERTAIN)),
    },
  );
}
