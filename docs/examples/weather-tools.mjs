// For `turnwright chat --tools`. See ../reference/local-models.md.
export default {
  weather: {
    description: 'Get the weather in a city.',
    input: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
    run: ({ city }) => `It is 19 degrees and sunny in ${city}.`,
  },
};
