import { startStandIn } from 'turnwright/testing';
import { onTestFinished } from 'vitest';

/** A stand-in that lasts as long as the test. */
export async function standIn(...scripts) {
  const api = await startStandIn();
  onTestFinished(() => api.close());
  api.play(...scripts);
  return api;
}
