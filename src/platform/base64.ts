/** `Buffer` is many times faster than the web's functions, which go through a string of bytes. */
const hasBuffer = typeof Buffer === 'function';

/** May throw if the text is not base64. */
export function fromBase64(text: string): Uint8Array {
  if (hasBuffer) return Buffer.from(text, 'base64');
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

export function toBase64(bytes: Uint8Array): string {
  if (hasBuffer) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64');
  return btoa(bytes.reduce((binary, byte) => binary + String.fromCharCode(byte), ''));
}
