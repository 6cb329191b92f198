import { openai } from 'turnwright/openai';
import { withXmlTools } from 'turnwright/xml';
import { aiSdkModels, compatible } from '../ai-sdk/models.ts';
import { viaAnthropic } from '../harness.ts';
import { membraneModels } from '../membrane/factory.ts';
import { asXml } from '../xml/script.ts';

const viaOpenai = (api, more = {}) =>
  openai({ model: 'gpt-5.4', apiKey: 'test-key-0123456789', baseURL: `${api.url}/v1`, ...more });
const viaResponses = (api) => viaOpenai(api, { api: 'responses' });

/** Every way to reach a model. `via` makes one over a stand-in. Where `xml` is set, calls are written as XML text. */
export const adapters = [
  { name: 'anthropic', via: viaAnthropic },
  { name: 'openai', via: viaOpenai },
  { name: 'openai Responses', via: viaResponses },
  { name: 'XML over anthropic', via: (api) => withXmlTools(viaAnthropic(api)), xml: true },
  { name: 'XML over openai', via: (api) => withXmlTools(viaOpenai(api)), xml: true },
  { name: 'XML over openai Responses', via: (api) => withXmlTools(viaResponses(api)), xml: true },
  ...membraneModels.map(({ name, model, xml }) => ({ name, via: (api) => model(api.url), xml })),
  ...aiSdkModels,
  { name: 'XML over the AI SDK', via: (api) => withXmlTools(compatible.via(api)), xml: true },
];

/** A script as that adapter's model would write it. */
export const written = ({ xml }, script) => (xml ? asXml(script) : script);
