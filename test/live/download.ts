import { createWriteStream, existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';

const FILES = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];

/** Fetches a model from Hugging Face, unless `.cache` has it, and gives its folder. */
export async function download(name) {
  const folder = fileURLToPath(new URL(`../../.cache/models/${name}`, import.meta.url));
  mkdirSync(folder, { recursive: true });
  for (const file of FILES.filter((each) => !existsSync(join(folder, each)))) {
    const response = await fetch(`https://huggingface.co/${name}/resolve/main/${file}`);
    if (!response.ok) throw new Error(`Hugging Face answered HTTP ${response.status} for ${file} of ${name}.`);
    await pipeline(response.body, createWriteStream(join(folder, 'partial')));
    renameSync(join(folder, 'partial'), join(folder, file));
  }
  return folder;
}
