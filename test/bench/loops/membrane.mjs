// membrane used bare: the least that a host does to keep a conversation and answer calls on a yielding stream.
import { API_KEY, MODEL } from '../script.mjs';

export const MEMBRANE = '@animalabs/membrane';

/** Its XML mode needs a model that accepts prefill. */
export const modelFor = ({ xml }) => (xml ? 'claude-haiku-4-5' : MODEL);

/** The real package where it is installed, and otherwise the tests' double. */
export async function membraneFor({ script, url }) {
  const real = await import(MEMBRANE).catch((error) => {
    if (!error.message.includes(`Cannot find package '${MEMBRANE}'`)) throw error;
  });
  if (!real) return (await import('../../membrane/double/index.ts')).membraneDouble(url);
  const adapter = new real.AnthropicAdapter({ apiKey: API_KEY, baseURL: url, cacheKeepalive: { enabled: false } });
  const formatter = script.xml ? new real.AnthropicXmlFormatter() : new real.NativeFormatter();
  return new real.Membrane(adapter, { formatter, logger: { debug() {}, info() {}, warn() {}, error() {} } });
}

export async function connect(job) {
  const { script, run } = job;
  const membrane = await membraneFor(job);
  const properties = { path: { type: 'string' }, limit: { type: 'number' } };
  const inputSchema = { type: 'object', properties, required: ['path', 'limit'] };
  const request = {
    config: { model: modelFor(script), maxTokens: 16_384 },
    toolMode: script.xml ? 'xml' : 'native',
    assistantParticipant: 'agent',
    tools: script.toolNames.map((name) => ({ name, description: name, inputSchema })),
  };
  const images = script.imageData.map((data) => ({
    type: 'image',
    source: { type: 'base64', mediaType: 'image/png', data },
  }));
  const answer = async ({ id, name, input }) => ({ toolUseId: id, toolName: name, content: await run(input) });
  return () => {
    const messages = [];
    return async (text, onText) => {
      messages.push({ participant: 'User', content: [{ type: 'text', text }, ...images] });
      const stream = membrane.streamYielding({ ...request, messages }, { emitTokens: true });
      let words = '';
      for await (const event of stream) {
        if (event.type === 'tokens' && event.meta.type === 'text') {
          words += event.content;
          onText(event.content);
        } else if (event.type === 'tool-calls') stream.provideToolResults(await Promise.all(event.calls.map(answer)));
        else if (event.type === 'error') throw event.error;
      }
      // Enough for the workloads: those with several turns make no calls.
      messages.push({ participant: 'agent', content: [{ type: 'text', text: words }] });
    };
  };
}
