import type { Model } from '../models/model.ts';
import { scriptedWire } from './scripted-wire.ts';
import type { Answer, ScriptedRequest } from './scripted-wire.ts';
import { beyondRepair } from './stand-in/dialect.ts';
import type { ScriptedResponse } from './stand-in/script.ts';

/** A response, or a function that gives one when its request arrives. */
export type ModelScript =
  | ScriptedResponse
  | ((request: ScriptedRequest) => ScriptedResponse | Promise<ScriptedResponse>);

/** What `scriptedModel` takes. */
export interface ScriptedModelOptions {
  /** The model's name, on which some of the stand-in's rules depend. Defaults to `scripted`. */
  id?: string;
  /** Played whenever nothing is queued. Defaults to the answer "Done." */
  otherwise?: ModelScript;
}

/** A model that plays scripts, and keeps the requests that it was sent. */
export interface ScriptedModel extends Model {
  readonly requests: readonly ScriptedRequest[];
  /** Queues one script for each of the next valid requests. */
  play(...scripts: ModelScript[]): void;
}

/** A model that plays scripts in this process, and refuses the requests that the stand-in refuses. */
export function scriptedModel(
  scripts: readonly ModelScript[] = [],
  { id = 'scripted', otherwise = { blocks: ['Done.'] } }: ScriptedModelOptions = {},
): ScriptedModel {
  if (!Array.isArray(scripts)) throw new TypeError('scriptedModel: expected an array of scripts');
  const queue: ModelScript[] = [...scripts];
  const requests: ScriptedRequest[] = [];
  async function playNext(request: ScriptedRequest, answer: Answer): Promise<void> {
    const next = queue.shift() ?? otherwise;
    try {
      answer(typeof next === 'function' ? await next(request) : next);
    } catch (error) {
      request.rejected = `the script failed: ${String(error)}`;
      answer({ status: 400, body: beyondRepair(request.rejected) });
    }
  }
  const model = scriptedWire()(id, (request, answer) => {
    requests.push(request);
    if (answer) void playNext(request, answer);
  });
  return { ...model, requests, play: (...more) => void queue.push(...more) };
}
