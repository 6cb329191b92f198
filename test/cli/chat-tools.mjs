import { once } from 'node:events';

// Without a listener the signal would end the process.
process.on('SIGUSR2', () => {});

const input = { type: 'object', additionalProperties: true };

// A module may hold something open, as a database client does.
setInterval(() => {}, 1000);

export default {
  echo: { description: 'Echo.', input, run: ({ text }) => text },
  pay: { description: 'Pay.', input, needsApproval: true, run: ({ cents }) => `paid ${cents}` },
  shop: { description: 'Shop.', run: async (_input, { callTool }) => (await callTool('pay', { cents: 7 })).content },
  slow: { description: 'Take a moment.', run: () => new Promise((resolve) => setTimeout(resolve, 50, 'at last')) },
  held: { description: 'Return on SIGUSR2.', run: () => once(process, 'SIGUSR2').then(() => 'at last') },
  fickle: {
    description: 'Ask to pay, and give up on SIGUSR2.',
    async run(_input, { callTool }) {
      void callTool('pay', { cents: 7 });
      await once(process, 'SIGUSR2');
      throw new Error('Gave up.');
    },
  },
  hang: { description: 'Never return.', run: () => new Promise(() => {}) },
};
