/** A page that is served without TLS has no `crypto.randomUUID`. */
export function randomUUID(): string {
  // Node joins its id from twenty strings, which take six times the room until something has made them one.
  return crypto.randomUUID?.().toLowerCase() ?? 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replaceAll('x', randomDigit);
}

function randomDigit(): string {
  const [byte = 0] = crypto.getRandomValues(new Uint8Array(1));
  return (byte % 16).toString(16);
}
