import { newPath, open } from '../stores/fixtures.ts';
import { testDeaths } from './deaths.ts';

testDeaths(() => {
  const path = newPath();
  return { kind: 'sqlite', args: [path], open: () => open(path) };
});
