import { tool } from 'turnwright';
import { expect, it } from 'vitest';
import { standIn } from '../stand-in/start.ts';
import { agentOn, viaAnthropic } from './setup.ts';

it('the parameters of a union at the top are shown, through references, nesting and cycles', async () => {
  const form = (key) => ({ type: 'object', properties: { [key]: { type: 'string' } }, required: [key] });
  const [text, more] = [{ $ref: '#/$defs/Text' }, { $ref: '#/$defs/More' }];
  const $defs = { Text: form('text'), More: { oneOf: [form('link'), text, more] } };
  const attach = tool({ description: 'Attach.', input: { type: 'object', anyOf: [text, more], $defs }, run() {} });
  const api = await standIn();
  await agentOn(viaAnthropic(api), { tools: { attach } }).send();
  const { anyOf, properties } = api.requests[0].body.tools[0].input_schema;
  expect([anyOf, properties]).toEqual([undefined, { text: { type: 'string' }, link: { type: 'string' } }]);
});
