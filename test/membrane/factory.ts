import { fromMembrane } from 'turnwright/membrane';
import { membraneDouble } from './double/index.ts';

// A variable, so that nothing tries to resolve an optional peer before it is asked for.
const PACKAGE = '@animalabs/membrane';
const real = await import(/* @vite-ignore */ PACKAGE).catch((error) => {
  if (!error.message.startsWith(`Could not resolve "${PACKAGE}"`)) throw error;
});

function realMembrane(baseURL, toolMode) {
  const adapter = new real.AnthropicAdapter({ apiKey: 'test-key', baseURL, cacheKeepalive: { enabled: false } });
  const formatter = toolMode === 'xml' ? new real.AnthropicXmlFormatter() : new real.NativeFormatter();
  return new real.Membrane(adapter, { formatter, logger: { debug() {}, info() {}, warn() {}, error() {} } });
}

/** The double, and then the real package if it is installed. `create` takes a stand-in's URL and a tool mode. */
export const membranes = [
  { name: 'the membrane double', create: membraneDouble },
  ...(real ? [{ name: 'real membrane', create: realMembrane }] : []),
];

/**
 * Each membrane in each mode, as `model(url, options?)` over a stand-in. Where `xml` is set, pass scripts that hold
 * calls through `asXml` (test/xml/script.ts).
 */
export const membraneModels = membranes.flatMap(({ name, create }) =>
  (['native', 'xml'] as const).map((toolMode) => ({
    name: `${name} (${toolMode})`,
    xml: toolMode === 'xml',
    // XML mode needs a model that accepts prefill.
    model: (url, options = {}) =>
      fromMembrane(create(url, toolMode), { model: 'claude-haiku-4-5', toolMode, ...options }),
  })),
);
