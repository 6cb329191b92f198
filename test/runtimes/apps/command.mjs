import { playAll } from './scenarios.mjs';

// A CommonJS bundle has no top-level await. Nothing calls `exit`, so an idle connection must not hold the process.
void playAll(JSON.parse(process.argv[2])).then((outcomes) => console.log(JSON.stringify(outcomes)));
