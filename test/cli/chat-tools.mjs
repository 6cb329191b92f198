const input = { type: 'object', additionalProperties: true };

// A module may hold something open, as a database client does.
setInterval(() => {}, 1000);

export default {
  echo: { description: 'Echo.', input, run: ({ text }) => text },
  pay: { description: 'Pay.', input, needsApproval: true, run: ({ cents }) => `paid ${cents}` },
  shop: { description: 'Shop.', run: async (_input, { callTool }) => (await callTool('pay', { cents: 7 })).content },
  slow: { description: 'Take a moment.', run: () => new Promise((resolve) => setTimeout(resolve, 50, 'at last')) },
  hang: { description: 'Never return.', run: () => new Promise(() => {}) },
};
