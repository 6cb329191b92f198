/** A store that refuses every claim and write while `down` is set. */
export function withOutages(real) {
  const unlessDown =
    (method) =>
    (...args) =>
      store.down ? Promise.reject(new Error('disk full')) : real[method](...args);
  const store = { ...real, down: false, claim: unlessDown('claim'), write: unlessDown('write') };
  return store;
}
