import { playAll } from './scenarios.mjs';

export default { fetch: async (request) => Response.json(await playAll(await request.json())) };
